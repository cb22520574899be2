//! The table of routes, and the OpenAPI document that describes them.

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

use super::api::{Cause, Problem};
use super::{Service, gate, matches, public};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "tessera control server",
        description = "Counts of ancestry-matched controls, for a summary of cases."
    ),
    paths(
        matches::submit,
        matches::status,
        matches::controls,
        matches::account,
        public::pool,
        public::basis,
        public::clinic_page,
        public::health,
        public::metrics,
    )
)]
struct Document;

fn document() -> utoipa::openapi::OpenApi {
    let mut document = Document::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/matches", post(matches::submit))
        .route("/v1/matches/{id}", get(matches::status))
        .route("/v1/matches/{id}/controls.zip", get(matches::controls))
        .route("/v1/account", get(matches::account))
        .route("/v1/pool", get(public::pool))
        .route("/v1/basis", get(public::basis))
        .route("/v1/clinic-page", get(public::clinic_page))
        .route("/health", get(public::health))
        .route("/metrics", get(public::metrics))
        .route("/openapi.json", get(async || Json(document())))
        .merge(public::portal())
        .fallback(async || Problem::new(Cause::NotFound, "no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(Cause::Method, "this route does not take that method")
        })
        .layer(middleware::from_fn_with_state(service.clone(), gate::pass))
        .with_state(service)
}
