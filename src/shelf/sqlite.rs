//! Shelves in one SQLite file.

use std::{fs, os::unix::fs::OpenOptionsExt, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::FutureExt;
use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::{Document, Pending, ShelfError, Store};

const FORMAT: i64 = 1;
/// What is deleted is overwritten too, since forgetting is often for privacy.
const SET_UP: &str = "
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS documents (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, shelf TEXT NOT NULL, id TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (shelf, id)
    );
    CREATE INDEX IF NOT EXISTS by_revision ON documents (shelf, revision);";

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The file is made by the first write.
pub(crate) struct Sqlite(Arc<(PathBuf, Mutex<Option<Connection>>)>);

impl Sqlite {
    pub(crate) fn at(file: PathBuf) -> Self {
        Self(Arc::new((file, Mutex::default())))
    }

    /// Gives the default where there is no file, and the work would not write.
    fn with<T: Default + Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<'_, T> {
        let shared = self.0.clone();
        let blocking = move || -> Result<T, Failure> {
            let (file, mut connection) = (&shared.0, shared.1.lock());
            match &mut *connection {
                Some(connection) => Ok(work(connection)?),
                None if !writes && !file.exists() => Ok(T::default()),
                closed => Ok(work(closed.insert(open(file)?))?),
            }
        };
        async move {
            let done = tokio::task::spawn_blocking(blocking).await.map_err(ShelfError::new)?;
            done.map_err(|error| ShelfError::new(format!("{}: {error}", self.0.0.display())))
        }
        .boxed()
    }
}

fn open(file: &std::path::Path) -> Result<Connection, Failure> {
    file.parent().map(fs::create_dir_all).transpose()?;
    if !file.exists() {
        fs::File::options().append(true).create(true).mode(0o600).open(file)?;
    }
    let connection = Connection::open(file)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => connection.pragma_update(None, "user_version", FORMAT)?,
        FORMAT => {}
        newer => return Err(format!("it has format {newer}, from a newer callboard").into()),
    }
    connection.execute_batch(SET_UP)?;
    Ok(connection)
}

impl Store for Sqlite {
    fn put<'a>(&'a self, shelf: &'a str, id: &'a str, body: Bytes, revision: Option<u64>) -> Pending<'a, bool> {
        let (shelf, id) = (shelf.to_owned(), id.to_owned());
        self.with(true, move |connection| {
            let replace = "REPLACE INTO documents (shelf, id, body) SELECT ?1, ?2, ?3
                WHERE ?4 IS NULL OR ?4 = coalesce((SELECT revision FROM documents WHERE shelf = ?1 AND id = ?2), 0)";
            Ok(connection.execute(replace, params![shelf, id, &*body, revision.map(u64::cast_signed)])? > 0)
        })
    }

    fn since<'a>(&'a self, shelf: &'a str, revision: u64) -> Pending<'a, Vec<Document>> {
        let shelf = shelf.to_owned();
        self.with(false, move |connection| {
            let mut query = connection.prepare(
                "SELECT id, revision, body FROM documents WHERE shelf = ?1 AND revision > ?2 ORDER BY revision",
            )?;
            let rows = query.query_map(params![shelf, revision.cast_signed()], |row| {
                Ok(Document {
                    id: row.get(0)?,
                    revision: row.get::<_, i64>(1)?.cast_unsigned(),
                    body: row.get::<_, Vec<u8>>(2)?.into(),
                })
            });
            rows?.collect()
        })
    }

    fn shelves(&self) -> Pending<'_, Vec<String>> {
        self.with(false, |connection| {
            connection.prepare("SELECT DISTINCT shelf FROM documents")?.query_map([], |row| row.get(0))?.collect()
        })
    }
}
