//! What the page's worker calls: files in, text out, and no science.
//!
//! A [`preparation::Preparation`] holds the cases between reading and the summary, and [`results::Results`]
//! hold the tests. Both answer in JSON, whose shapes `www/messages.d.ts` describes.

mod file;
mod preparation;
mod results;
mod table;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// In `www/worker.js`.
    #[wasm_bindgen(js_name = noteFault)]
    fn note_fault(message: &str);
}

/// A panic reaches JavaScript as a trap that has lost its message.
#[wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| note_fault(&panic.to_string())));
}
