use crate::support::Folder;

#[test]
fn the_demo_finds_its_planted_signals_and_names_files_that_exist() {
    let folder = Folder::new();
    let printed = folder.tessera("demo --out shown").succeeds().stdout;
    assert!(
        printed.contains("Found 3 of 3 planted variants") && !printed.contains("not planted"),
        "{printed}"
    );
    assert!(printed.contains("Found 2 of 2 planted effects"), "{printed}");
    let paths: Vec<&str> = printed.split_whitespace().filter(|word| word.starts_with("shown")).collect();
    assert!(paths.len() >= 6 && paths.iter().all(|path| folder.path(path).exists()), "{printed}");
}
