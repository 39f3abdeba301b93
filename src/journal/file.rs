use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};

use super::{Journal, JournalError};
use crate::protocol::{self, Packet};

const JOURNAL: &str = "journal";
/// Where other processes leave word for the live writer.
const INBOX: &str = "inbox";
/// Asking whether a run is live takes the lock for an instant, which must not turn a writer away.
const LOCK_TRIES: u32 = 10;

/// The journal of an embedded run. Its writer holds a lock on the file; readers take none.
pub(crate) struct FileJournal {
    file: Arc<File>,
    /// The folder that holds the file, until the file's place in it has been synced.
    unsynced_folder: Option<PathBuf>,
}

impl FileJournal {
    pub(crate) fn create(folder: &Path) -> Result<Self, JournalError> {
        let file =
            File::options().append(true).create_new(true).open(folder.join(JOURNAL)).map_err(JournalError::storage)?;
        file.lock().map_err(JournalError::storage)?;
        Ok(Self { file: Arc::new(file), unsynced_folder: Some(folder.into()) })
    }

    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(JOURNAL).exists()
    }

    pub(crate) fn read(folder: &Path) -> Result<Vec<u8>, JournalError> {
        Self::read_from(folder, 0)
    }

    pub(super) fn read_from(folder: &Path, offset: u64) -> Result<Vec<u8>, JournalError> {
        let (mut file, mut bytes) = (File::open(folder.join(JOURNAL)).map_err(JournalError::storage)?, Vec::new());
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_to_end(&mut bytes)).map_err(JournalError::storage)?;
        Ok(bytes)
    }

    pub(crate) fn length(folder: &Path) -> Result<u64, JournalError> {
        Ok(fs::metadata(folder.join(JOURNAL)).map_err(JournalError::storage)?.len())
    }

    /// Becomes the writer, and gives what is there. Call [`Self::keep`] before appending.
    pub(crate) async fn open(folder: &Path) -> Result<(Self, Vec<u8>), JournalError> {
        let mut file =
            File::options().read(true).append(true).open(folder.join(JOURNAL)).map_err(JournalError::storage)?;
        for tries in 1.. {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if tries < LOCK_TRIES => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(TryLockError::WouldBlock) => return Err(JournalError::Busy),
                Err(TryLockError::Error(error)) => return Err(JournalError::storage(error)),
            }
        }
        // One that was meant for an earlier writer.
        Self::take_post(folder);
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(JournalError::storage)?;
        Ok((Self { file: Arc::new(file), unsynced_folder: Some(folder.into()) }, bytes))
    }

    /// Drops the torn tail that follows the first `sound` bytes.
    pub(crate) fn keep(&self, sound: usize) -> Result<(), JournalError> {
        self.file.set_len(sound as u64).map_err(JournalError::storage)
    }

    pub(crate) fn is_live(folder: &Path) -> bool {
        File::open(folder.join(JOURNAL))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Leaves a packet for the live writer. It may be replaced by another before it is taken, so check what came of it.
    pub(crate) fn post(folder: &Path, packet: &Packet) -> Result<(), JournalError> {
        let (mut bytes, draft) = (Vec::new(), folder.join(format!("{INBOX}-{}", fastrand::u64(..))));
        protocol::encode(packet, &mut bytes);
        fs::write(&draft, bytes).and_then(|()| fs::rename(draft, folder.join(INBOX))).map_err(JournalError::storage)
    }

    pub(crate) fn take_post(folder: &Path) -> Option<Packet> {
        let (bytes, mut packet) = (fs::read(folder.join(INBOX)).ok()?, None);
        fs::remove_file(folder.join(INBOX)).ok()?;
        protocol::decode_each(&bytes, |decoded| packet = Some(decoded)).ok()?;
        packet
    }
}

impl Journal for FileJournal {
    fn append(&mut self, frames: Vec<u8>, sync: bool) -> BoxFuture<'_, Result<(), JournalError>> {
        async move {
            (&*self.file).write_all(&frames).map_err(JournalError::storage)?;
            if sync {
                let (file, folder) = (self.file.clone(), self.unsynced_folder.take());
                let syncing = tokio::task::spawn_blocking(move || sync_to_disk(&file, folder.as_deref()));
                syncing.await.map_err(JournalError::storage)?.map_err(JournalError::storage)?;
            }
            Ok(())
        }
        .boxed()
    }
}

fn sync_to_disk(file: &File, folder: Option<&Path>) -> io::Result<()> {
    file.sync_data()?;
    // A new run makes the journal, its folder and the folder around that. Not every system can open a folder.
    let folders = folder.into_iter().flat_map(|folder| folder.ancestors().take(3));
    folders.filter_map(|folder| File::open(folder).ok()).try_for_each(|folder| match folder.sync_all() {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        synced => synced,
    })
}
