//! Private files and folders that survive a crash, and errors that name them.

use std::{
    fmt::Display,
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::StoreError;

/// For `map_err`: the system would not `act` on `path`.
pub fn cannot(act: &str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |error| StoreError::Unavailable(format!("cannot {act} {}: {error}", path.display()))
}

pub fn damaged(path: &Path, what: impl Display) -> StoreError {
    StoreError::Damaged(format!("{} is damaged: {what}", path.display()))
}

pub fn missing(path: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is missing: restore the data directory from a backup", path.display()))
}

pub fn exists(path: &Path) -> Result<bool, StoreError> {
    path.try_exists().map_err(cannot("look for", path))
}

/// Opens a file for writing. If it has to be made, only its owner may use it.
pub fn create(path: &Path) -> Result<File, StoreError> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path).map_err(cannot("create", path))
}

/// Makes a private folder and any missing parents, durably.
pub fn create_folder(path: &Path) -> Result<(), StoreError> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(parent(path))?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("create the folder", path))?;
    sync(parent(path))
}

/// Removes a folder, if it is there. It is renamed first, so that a crash cannot leave a part of it in use.
pub fn discard(folder: &Path) -> Result<(), StoreError> {
    let aside = folder.with_extension("discarded");
    let remove = || if exists(&aside)? { fs::remove_dir_all(&aside).map_err(cannot("remove", &aside)) } else { Ok(()) };
    remove()?;
    if exists(folder)? {
        fs::rename(folder, &aside).map_err(cannot("move", folder))?;
    }
    remove()
}

/// Syncs a file, or the names in a folder.
pub fn sync(path: &Path) -> Result<(), StoreError> {
    File::open(path).and_then(|file| file.sync_all()).map_err(cannot("sync", path))
}

/// Writes a whole file and syncs its contents, but not its name.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), StoreError> {
    let mut file = create(path)?;
    (file.set_len(0).and_then(|()| file.write_all(contents)).and_then(|()| file.sync_data()))
        .map_err(cannot("write", path))
}

/// Replaces a small checksummed file. A crash leaves the old value or the new.
pub fn save(path: &Path, value: &impl Serialize) -> Result<(), StoreError> {
    stage(path, value)?;
    publish(path)
}

/// The first half of [`save`].
pub fn stage(path: &Path, value: &impl Serialize) -> Result<(), StoreError> {
    let mut contents = postcard::to_stdvec(value).expect("plain data");
    contents.extend(crc32fast::hash(&contents).to_le_bytes());
    write(&staged(path), &contents)
}

/// The second half of [`save`].
pub fn publish(path: &Path) -> Result<(), StoreError> {
    fs::rename(staged(path), path).map_err(cannot("replace", path))?;
    sync(parent(path))
}

pub fn staged(path: &Path) -> PathBuf {
    path.with_extension("new")
}

/// Reads what [`save`] wrote, or the first fields of it. `None` if there is no such file.
pub fn load<Value: DeserializeOwned>(path: &Path) -> Result<Option<Value>, StoreError> {
    let contents = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        contents => contents.map_err(cannot("read", path))?,
    };
    match contents.split_last_chunk() {
        Some((value, checksum)) if crc32fast::hash(value).to_le_bytes() == *checksum => {
            postcard::from_bytes(value).map(Some).map_err(|error| damaged(path, error))
        }
        _ => Err(damaged(path, "its checksum is wrong")),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
