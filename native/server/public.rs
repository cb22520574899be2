//! The routes that need no token.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;

use super::Service;
use super::api::{PoolInfo, Problem};

/// What the holder publishes.
pub struct Site {
    pub pool: PoolInfo,
    pub basis: Bytes,
    pub clinic_page: Bytes,
}

pub fn portal() -> Router<Arc<Service>> {
    let file =
        |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("portal/index.html")))
        .route("/portal.js", file("text/javascript; charset=utf-8", include_str!("portal/portal.js")))
        .route("/portal.css", file("text/css; charset=utf-8", include_str!("portal/portal.css")))
}

pub fn attachment(name: &str, kind: &str, body: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], body).into_response()
}

/// Describe the pool
#[utoipa::path(get, path = "/v1/pool", responses(
    (status = 200, description = "The pool", body = PoolInfo),
    (status = 429, description = "Too many requests", body = Problem),
))]
pub async fn pool(State(service): State<Arc<Service>>) -> Json<PoolInfo> {
    Json(service.site.pool.clone())
}

/// Download the basis that summaries must be made with
#[utoipa::path(get, path = "/v1/basis", responses(
    (status = 200, description = "basis.tsv", body = String, content_type = "text/tab-separated-values"),
    (status = 429, description = "Too many requests", body = Problem),
))]
pub async fn basis(State(service): State<Arc<Service>>) -> Response {
    attachment("basis.tsv", "text/tab-separated-values; charset=utf-8", service.site.basis.clone())
}

/// Download the clinic's offline page, with the basis built in
#[utoipa::path(get, path = "/v1/clinic-page", responses(
    (status = 200, description = "One HTML file", body = String, content_type = "text/html"),
    (status = 429, description = "Too many requests", body = Problem),
))]
pub async fn clinic_page(State(service): State<Arc<Service>>) -> Response {
    attachment("tessera.html", "text/html; charset=utf-8", service.site.clinic_page.clone())
}

/// Say whether summaries are being taken and answered
#[utoipa::path(get, path = "/health", responses(
    (status = 200, description = "They are", body = String, content_type = "text/plain"),
    (status = 429, description = "Too many requests", body = Problem),
    (status = 503, description = "The disk is full, or the pool cannot be read", body = Problem),
))]
pub async fn health(State(service): State<Arc<Service>>) -> Response {
    match service.fault() {
        None => "ok\n".into_response(),
        Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, problem).into_response(),
    }
}

/// Give totals in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "The totals", body = String, content_type = "text/plain"),
    (status = 429, description = "Too many requests", body = Problem),
))]
pub async fn metrics(State(service): State<Arc<Service>>) -> Result<Response, Problem> {
    let unfinished = service.blocking(|service| Ok(service.store.unfinished_jobs()?)).await?;
    let text = service.metrics.render(unfinished, service.fault().is_none());
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
