//! Copies of the golden store with one bit flipped, and stores that are not this process's to open.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::golden::{audit_command, serve_command, unanswered, unpack};
use crate::support::*;

#[test]
fn damage_to_what_cannot_be_rebuilt_is_refused_with_its_place() {
    let store = unpack();
    for file in files_of(&store, &["meta", "sequence", "journal"]) {
        for (dir, offset) in damaged_copies(&store, &file) {
            let path = dir.path().join(&file);
            let before = fs::read(&path).unwrap();
            for mut command in [serve_command(&dir), audit_command(&dir)] {
                let finished = run(&mut command);
                let names_offset = file.extension().is_none() || finished.stderr.contains("at offset");
                assert!(names_offset, "after a flip at {offset}: {finished:?}");
                finished.failed(&format!("{} is damaged", path.display()));
            }
            assert!(fs::read(&path).unwrap() == before, "{file:?} was changed");
        }
    }
}

#[test]
fn a_damaged_snapshot_is_passed_over() {
    let store = unpack();
    for file in files_of(&store, &["snapshots/0"]) {
        for (dir, offset) in damaged_copies(&store, &file) {
            let serve = Serve::start_in(dir, &[]);
            assert_eq!(unanswered(&serve.admin()), [""; 0], "{file:?} at {offset}");
            until("the damage to be logged", || serve.server.process.stderr().contains("is damaged"));
        }
    }
}

#[test]
fn damaged_history_is_rebuilt_or_says_how_to() {
    // The awards lie in a database of the same kind.
    let store = upgraded();
    for file in files_of(&store, &["history/ledgers"]) {
        for (dir, offset) in damaged_copies(&store, &file) {
            println!("{file:?} at {offset}");
            let mut serve = Serve::start_in(dir, &[]);
            let failed = unanswered(&serve.admin());
            if !failed.is_empty() {
                assert!(!failed.iter().any(|path| path.ends_with("/wallet")), "{failed:?}");
                until("the remedy to be logged", || serve.server.process.stderr().contains("delete that folder"));
                serve.server.process.stop();
                fs::remove_dir_all(serve.dir.path().join("history")).unwrap();
                serve.restart();
                assert_eq!(unanswered(&serve.admin()), [""; 0]);
            }
        }
    }
}

#[test]
fn a_journal_that_has_lost_its_end_is_refused() {
    let store = upgraded();
    for file in files_of(&store, &["journal"]).into_iter().filter(|file| file.extension().is_some()) {
        let dir = copy(&store);
        let contents = fs::read(dir.path().join(&file)).unwrap();
        fs::write(dir.path().join(&file), &contents[..contents.len() / 2]).unwrap();
        run(&mut serve_command(&dir)).failed("is damaged");
        run(&mut audit_command(&dir)).failed("the audit found faults");
    }
}

#[test]
fn a_directory_is_refused_to_a_second_process_and_to_other_shards() {
    let mut serve = Serve::start_in(unpack(), &[]);
    run(&mut serve.command()).failed("is in use by another Outcry process");
    serve.audit().failed("is in use by another Outcry process");
    assert_eq!(unanswered(&serve.admin()), [""; 0]);

    serve.server.process.kill();
    run(serve.command().args(["--shards", "2"])).failed("was made with 3 shards, not 2");
    serve.restart();
    assert_eq!(unanswered(&serve.admin()), [""; 0]);
}

/// The golden store, with its history rebuilt.
fn upgraded() -> TempDir {
    let mut serve = Serve::start_in(unpack(), &[]);
    assert_eq!(unanswered(&serve.admin()), [""; 0]);
    serve.server.process.stop();
    // Opening it again cuts off the zeros that history's log had reserved.
    serve.restart();
    serve.server.process.stop();
    copy(&serve.dir)
}

fn copy(dir: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    run(Command::new("cp").arg("-Rp").arg(dir.path().join(".")).arg(copy.path())).ok();
    copy
}

/// The files of the store that are or lie under these, and hold anything.
fn files_of(dir: &TempDir, parts: &[&str]) -> Vec<PathBuf> {
    let (mut unvisited, mut files) = (Vec::from_iter(parts.iter().map(|part| dir.path().join(part))), Vec::new());
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            unvisited.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if fs::metadata(&path).unwrap().len() > 0 {
            files.push(path.strip_prefix(dir.path()).unwrap().to_owned());
        }
    }
    assert!(files.len() >= parts.len());
    files
}

/// Stores in which a bit of the file's first, middle or last byte is flipped, with that offset. Zeros that only reserve
/// room do not count.
fn damaged_copies(store: &TempDir, file: &Path) -> impl Iterator<Item = (TempDir, usize)> {
    (0..=2).map(move |half| {
        let dir = copy(store);
        let mut contents = fs::read(dir.path().join(file)).unwrap();
        let offset = contents.iter().rposition(|&byte| byte != 0).unwrap_or(0) * half / 2;
        contents[offset] ^= 1;
        fs::write(dir.path().join(file), contents).unwrap();
        (dir, offset)
    })
}
