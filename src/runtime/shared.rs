//! What a runtime shares with the others on its host or its NATS server, beside runs.

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};

use super::{Error, Runtime};
use crate::{memory::Memories, shelf::Shelf, team::Memory};

impl Runtime {
    /// The roles' long-term memories.
    ///
    /// # Errors
    /// When the runtime's thread has died.
    pub async fn memories(&self) -> Result<Memories, Error> {
        self.on_thread(async |site| Ok(site.shelves().1.clone())).await
    }

    /// A shelf for a program's own documents.
    ///
    /// # Errors
    /// When the name is not 1 to 64 of `a-z`, `0-9`, `_` and `-`.
    pub async fn shelf(&self, name: &str) -> Result<Shelf, Error> {
        Memory::check_namespace(name).map_err(|why| Error::Usage(why.into()))?;
        let name = format!("own-{name}");
        self.on_thread(async move |site| Ok(Shelf { store: site.shelves().0.clone(), name })).await
    }

    /// Whether a subject can be published to or, with `wildcards`, listened on. Those of callboard and of NATS cannot.
    ///
    /// # Errors
    /// With why not.
    pub fn check_subject(&self, subject: &str, wildcards: bool) -> Result<(), Error> {
        let is_word = |token: &str| {
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic() && !b"*>".contains(&byte))
        };
        let is_token = |(place, token): (usize, &str)| {
            is_word(token)
                || (wildcards && place > 0 && (token == "*" || (token == ">" && subject.matches('.').count() == place)))
        };
        let why = if !self.distributed {
            "a subject needs a NATS server"
        } else if subject.len() > 256 || !subject.split('.').enumerate().all(is_token) {
            "a subject is words with dots between them; one that is listened on may have `*`, or a last `>`, after the first"
        } else if subject.starts_with(['$', '_']) || subject.split('.').next() == Some("callboard") {
            "that subject is reserved"
        } else {
            return Ok(());
        };
        Err(Error::Usage(why.into()))
    }

    /// The messages on a subject, each with its `Nats-Msg-Id` if it has one. Each goes to one listener of the `group`.
    ///
    /// # Errors
    /// As [`check_subject`](Self::check_subject).
    pub async fn listen(
        &self,
        subject: &str,
        group: &str,
    ) -> Result<BoxStream<'static, (Option<String>, Bytes)>, Error> {
        self.check_subject(subject, true)?;
        let client = self.client().await?;
        let messages = client.queue_subscribe(subject.to_owned(), group.into()).await.map_err(refused)?;
        client.flush().await.map_err(refused)?;
        let id = |message: &async_nats::Message| {
            Some(message.headers.as_ref()?.get(async_nats::header::NATS_MESSAGE_ID)?.to_string())
        };
        Ok(messages.map(move |message| (id(&message), message.payload)).boxed())
    }

    /// Publishes a message with this `Nats-Msg-Id`.
    ///
    /// # Errors
    /// As [`check_subject`](Self::check_subject), and when the server does not take it.
    pub async fn publish(&self, subject: &str, id: &str, body: Bytes) -> Result<(), Error> {
        self.check_subject(subject, false)?;
        let (client, mut headers) = (self.client().await?, async_nats::HeaderMap::new());
        headers.insert(async_nats::header::NATS_MESSAGE_ID, id.replace(char::is_control, ""));
        client.publish_with_headers(subject.to_owned(), headers, body).await.map_err(refused)?;
        client.flush().await.map_err(refused)
    }

    async fn client(&self) -> Result<async_nats::Client, Error> {
        self.on_thread(async |site| site.remote().map(|remote| remote.client.clone()).ok_or(Error::Stopped)).await
    }
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::Usage(format!("NATS refused: {error}"))
}
