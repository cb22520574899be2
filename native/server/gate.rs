//! What every request passes: its token is looked up, its rate is checked, and its reply is counted.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Service;
use super::api::{Cause, Problem};
use super::rate::Sender;
use super::store::TokenId;

/// Reading a summary is far more work than any other request.
const REQUESTS_PER_SUMMARY: u32 = 10;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The network that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// A route that takes this answers only to a valid token.
#[derive(Clone, Copy)]
pub struct Caller(pub TokenId);

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.remove::<Result<Self, Problem>>().unwrap_or_else(|| Err(Problem::internal()))
    }
}

pub async fn pass(State(service): State<Arc<Service>>, mut request: Request, next: Next) -> Response {
    let caller = identify(&service, request.headers().get(header::AUTHORIZATION)).await;
    let sender = match (&caller, request.extensions().get()) {
        (Ok(Caller(token)), _) => Sender::Token(*token),
        (Err(_), Some(Peer(network))) => Sender::Network(*network),
        (Err(_), None) => return Problem::internal().into_response(),
    };
    let weight = if request.method() == Method::POST { REQUESTS_PER_SUMMARY } else { 1 };
    // The route's pattern, never the URL, into which someone may have pasted a token.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    request.extensions_mut().insert(caller);
    let mut response = match service.rates.admit(sender, weight, Instant::now()) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    tracing::debug!("{route}: {}", response.status());
    service.metrics.count_reply(route, response.status().as_u16());
    response
}

async fn identify(service: &Arc<Service>, authorization: Option<&HeaderValue>) -> Result<Caller, Problem> {
    let refusal = |message: &str| Err(Problem::new(Cause::Token, message));
    let words = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, secret)) = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return refusal("this needs a token from the pool's holder, as `Authorization: Bearer TOKEN`");
    };
    let secret = secret.trim().to_owned();
    match service.blocking(move |service| Ok(service.store.find_token(&secret)?)).await? {
        None => refusal("this server does not know the token"),
        Some(token) if token.is_revoked => refusal("this token has been revoked"),
        Some(token) if token.is_expired => refusal("this token has expired; the pool's holder can extend it"),
        Some(token) => Ok(Caller(token.id)),
    }
}
