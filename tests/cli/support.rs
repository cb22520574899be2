//! A scratch folder in which programs are run.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub struct Folder(TempDir);

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, message: &str) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(message), "expected {message:?} in: {}", self.stderr);
    }
}

/// A row of a table, by column name.
pub type Row = std::collections::HashMap<String, String>;

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `words` are split at spaces, and paths are relative to the folder.
    pub fn tessera(&self, words: &str) -> Run {
        self.run(env!("CARGO_BIN_EXE_tessera"), words)
    }

    #[track_caller]
    pub fn plink2(&self, words: &str) {
        self.run("plink2", &format!("--memory 1000 {words}")).succeeds();
    }

    pub fn run(&self, program: &str, words: &str) -> Run {
        let output = Command::new(program).args(words.split_whitespace()).current_dir(self.0.path()).output();
        let output =
            output.unwrap_or_else(|error| panic!("{program}: {error}; tests/run installs what tests need"));
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Run { code: output.status.code(), stdout, stderr }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// A tab-separated table. Lines that start with `##` or `# ` are comments.
    #[track_caller]
    pub fn table(&self, name: &str) -> Vec<Row> {
        let text = self.read(name);
        let mut lines = text.lines().filter(|line| !line.starts_with("##") && !line.starts_with("# "));
        let header = lines.next().unwrap().split('\t').map(str::to_owned);
        lines.map(|line| header.clone().zip(line.split('\t').map(str::to_owned)).collect()).collect()
    }

    /// The names in the folder, hidden ones too, to show that a failed run left nothing.
    pub fn entries(&self) -> std::collections::BTreeSet<std::ffi::OsString> {
        fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }
}
