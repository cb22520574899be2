/// What a run skipped, filled in or decided. Each note goes to the log at once, and later to the report.
#[derive(Clone, Debug, Default)]
pub struct Notes(Vec<String>);

impl Notes {
    pub fn inform(&mut self, note: String) {
        tracing::info!("{note}");
        self.0.push(note);
    }

    pub fn warn(&mut self, note: String) {
        tracing::warn!("{note}");
        self.0.push(note);
    }

    /// Notes how many were skipped for one reason, if any were.
    pub fn skipped(&mut self, count: usize, what: &str) {
        if count > 0 {
            self.inform(format!("Skipped {what}: {count}"));
        }
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }
}
