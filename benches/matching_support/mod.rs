//! Runs the program in a scratch folder.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// `words` are split at spaces.
pub fn tessera(folder: &Path, words: &str) -> Result<()> {
    let output = Command::new(env!("CARGO_BIN_EXE_tessera"))
        .args(words.split_whitespace())
        .current_dir(folder)
        .output()?;
    ensure!(output.status.success(), "tessera {words}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
