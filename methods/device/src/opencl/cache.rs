//! What is remembered of a device between runs: compiled programs and the verdicts of the self-test.

use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::DeviceInfo;

const DIGEST_BYTES: usize = 32;

/// Files in the user's cache folder. An entry that cannot be read or written only costs the time to make it again.
pub struct Cache {
    folder: Option<PathBuf>,
    device: String,
}

impl Cache {
    /// The entries of one device with one driver.
    pub fn of(info: &DeviceInfo) -> Self {
        let named = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        Self {
            folder: home.map(|home| home.join("httomo-rs/devices-1")),
            device: format!("{}\n{}\n", info.name, info.driver),
        }
    }

    /// What was stored under `key`, if it is whole. A damaged program could crash the driver.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut content = std::fs::read(self.folder.as_ref()?.join(self.file_name(key))).ok()?;
        let digest = content.split_off(content.len().checked_sub(DIGEST_BYTES)?);
        (Sha256::digest(&content)[..] == digest).then_some(content)
    }

    /// Stores `content` in one step, since other ranks may be reading or writing the same entry.
    pub fn put(&self, key: &str, content: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.write_all(&Sha256::digest(content))?;
            file.persist(folder.join(self.file_name(key)))?;
            Ok(())
        };
        write().ok();
    }

    fn file_name(&self, key: &str) -> String {
        format!("{:x}", Sha256::new_with_prefix(&self.device).chain_update(key).finalize())
    }
}
