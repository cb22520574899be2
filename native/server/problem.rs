//! Errors as replies. What the holder alone should read goes to the log, and a client gets fixed words.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use rusqlite::ErrorCode;

use super::api::{Cause, Problem};

impl Problem {
    /// For a fault in a summary. The YAML loader quotes text that stands where it expected something else,
    /// and in a file sent by mistake that text can be anyone's genotypes.
    pub fn in_summary(error: &tessera::Error) -> Self {
        const MAX_CHARACTERS: usize = 300;
        let mut message = error.to_string();
        if let Some(start) = message.find("string \"") {
            let end = message.rfind(", expected").filter(|&end| end > start).unwrap_or(message.len());
            message.replace_range(start..end, "text");
        }
        Self::new(Cause::Summary, message.chars().take(MAX_CHARACTERS).collect::<String>())
    }

    pub fn storage() -> Self {
        let message = "the server cannot write to its disk, which may be full; accepted jobs are kept";
        Self::new(Cause::Storage, message).retry_after(5)
    }

    pub fn internal() -> Self {
        Self::new(Cause::Internal, "the server met an error; its holder will find it in the log")
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("The state folder: {error:#}");
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::storage(),
            _ if error.is::<std::io::Error>() => Self::storage(),
            _ => Self::internal(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.cause {
            Cause::Token => StatusCode::UNAUTHORIZED,
            Cause::Budget | Cause::Tier => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::Method => StatusCode::METHOD_NOT_ALLOWED,
            Cause::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Cause::NotDone => StatusCode::CONFLICT,
            Cause::Deleted => StatusCode::GONE,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Cause::Summary | Cause::NoControls => StatusCode::UNPROCESSABLE_ENTITY,
            Cause::Rate | Cause::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Cause::Pool => StatusCode::SERVICE_UNAVAILABLE,
            Cause::Storage => StatusCode::INSUFFICIENT_STORAGE,
            Cause::Internal | Cause::Other => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut response = (status, Json(&self)).into_response();
        if let Some(seconds) = self.retry_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        if self.cause == Cause::Token {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
