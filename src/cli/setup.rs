//! From flags and the environment to a host, a runtime and a team.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use callboard::{Error, Host, McpConfig, Nats, Runtime, Settings, teams, world::WorldConfig};

use super::args::{Bus, Machine};

const LARGEST_CONFIGURATION: usize = 4 << 20;

/// The variable `name`, or else the text of the file in `NAME_FILE`, which is how containers are given secrets.
pub(super) fn secret(name: &str) -> Result<Option<String>, Error> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let read = |file: String| match std::fs::read_to_string(&file) {
        Ok(text) => Ok(text.trim().to_owned()),
        Err(error) => Err(Error::Usage(format!("cannot read {file}, which {name}_FILE names: {error}"))),
    };
    variable(name).map(Ok).or_else(|| variable(&format!("{name}_FILE")).map(read)).transpose()
}

/// One byte past the limit is enough to refuse a file by, however large it is.
pub(super) fn read_past(file: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(limit as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

fn configured<T>(file: &Path, parse: fn(&[u8]) -> Result<T, String>) -> Result<T, Error> {
    let parsed = match read_past(file, LARGEST_CONFIGURATION) {
        Ok(bytes) if bytes.len() > LARGEST_CONFIGURATION => {
            Err(format!("it is larger than {} MiB", LARGEST_CONFIGURATION >> 20))
        }
        bytes => bytes.map_err(|error| error.to_string()).and_then(|bytes| parse(&bytes)),
    };
    parsed.map_err(|why| Error::Usage(format!("cannot use {}: {why}", file.display())))
}

fn file_flags<const N: usize>(files: [(&str, &Option<PathBuf>); N]) -> impl Iterator<Item = String> {
    files.into_iter().filter_map(|(flag, file)| Some([flag.to_owned(), file.as_ref()?.display().to_string()])).flatten()
}

impl Machine {
    pub(super) fn host(&self) -> Result<Host, Error> {
        let mut host = teams::equip(Host::with(Settings::load()?));
        if let Some(file) = &self.world_config {
            host = host.worlds(configured(file, WorldConfig::parse)?);
        }
        #[cfg(feature = "local")]
        {
            let local = callboard::model::Local::new(Host::model_cache());
            host = host.provider("local", local.on_progress(super::first_use::progress()));
        }
        if self.allow_install {
            host = host.allow_installs();
        }
        if self.no_sandbox {
            host = host.without_sandbox();
        }
        Ok(self.concurrency.into_iter().fold(host, Host::concurrency))
    }

    /// The flags without which a run could not be resumed here.
    pub(super) fn flags(&self) -> Vec<String> {
        file_flags([("--mcp-config", &self.mcp_config), ("--world-config", &self.world_config)]).collect()
    }

    /// The host, with its MCP servers running.
    pub(super) async fn equipped(&self) -> Result<Host, Error> {
        let Some(file) = &self.mcp_config else { return self.host() };
        self.host()?.mcp(configured(file, McpConfig::parse)?).await
    }
}

impl Bus {
    pub(super) fn nats(&self, settings: &Settings) -> Result<Option<Nats>, Error> {
        let Some(urls) = &self.nats else { return Ok(None) };
        let mut nats = Nats::new(urls)?;
        let secret = |name| settings.get(name).map_or_else(|| secret(name), |value| Ok(Some(value.into())));
        nats = match (&self.nats_creds, secret("NATS_USER")?, secret("NATS_TOKEN")?) {
            _ if nats.has_login() => nats,
            (Some(file), ..) => nats.credentials(file),
            (_, Some(user), _) => nats.password(user, secret("NATS_PASSWORD")?.unwrap_or_default()),
            (.., Some(token)) => nats.token(token),
            _ => nats,
        };
        nats = self.nats_ca.iter().fold(nats, Nats::authority);
        if let (Some(certificate), Some(key)) = (&self.nats_cert, &self.nats_key) {
            nats = nats.certificate(certificate, key);
        }
        Ok(Some(nats))
    }

    pub(super) async fn runtime(&self, host: Host, replicas: Option<u8>) -> Result<Runtime, Error> {
        match self.nats(host.settings())? {
            Some(nats) => Runtime::connect(host, nats.replicas(replicas.unwrap_or(1).into())).await,
            None => Runtime::embedded(host),
        }
    }

    /// A runtime for a command that takes no turns.
    pub(super) async fn reader(&self) -> Result<Runtime, Error> {
        self.runtime(Machine::default().host()?, None).await
    }

    /// These flags as another command would need them, without any secret.
    pub(super) fn flags(&self) -> Vec<String> {
        let Some(Ok(nats)) = self.nats.as_deref().map(Nats::new) else { return Vec::new() };
        let files = [
            ("--nats-creds", &self.nats_creds),
            ("--nats-ca", &self.nats_ca),
            ("--nats-cert", &self.nats_cert),
            ("--nats-key", &self.nats_key),
        ];
        ["--nats".to_owned(), nats.servers()].into_iter().chain(file_flags(files)).collect()
    }
}
