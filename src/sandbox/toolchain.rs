//! What a command may read and is told: the system's programs and the user's toolchains, without their credentials.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{Cell, copy};

/// Named one by one, since `/usr` and `/etc` also hold applications and their secrets.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /nix/store \
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share \
    /usr/local/bin /usr/local/lib /usr/local/libexec /usr/local/include /usr/local/share /usr/local/go \
    /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives /etc/localtime /etc/passwd /etc/group \
    /etc/nsswitch.conf /etc/os-release /etc/mime.types /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/tls/certs \
    /etc/pki/ca-trust /etc/hosts /etc/resolv.conf /etc/gai.conf /etc/services \
    /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu /dev/zero /dev/random /dev/urandom";

/// What stands beside a toolchain's `bin`.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

/// Version managers: the variable that names each one's folder, its usual place, and the parts of it that hold no secrets.
const MANAGERS: [(&str, &str, &[&str]); 2] = [
    ("RUSTUP_HOME", ".rustup", &["toolchains", "settings.toml"]),
    ("PYENV_ROOT", ".pyenv", &["shims", "versions", "version", "libexec", "pyenv.d", "plugins"]),
];

const PASSED_ON: [&str; 4] = ["PATH", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "TZ"];
/// For reaching a package registry. One that holds a login is left out.
const PASSED_TO_SETUP: &str = "SSL_CERT_FILE SSL_CERT_DIR PIP_CERT PIP_INDEX_URL NODE_EXTRA_CA_CERTS NPM_CONFIG_REGISTRY \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

fn managers() -> impl Iterator<Item = (&'static str, PathBuf, &'static [&'static str])> {
    MANAGERS.into_iter().filter_map(|(variable, usual, parts)| {
        let folder = env::var_os(variable).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)))?;
        Some((variable, folder, parts))
    })
}

pub(super) fn readable() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = SYSTEM.split_whitespace().map(Into::into).collect();
    // `~/bin` holds a person's own scripts, and not a toolchain.
    let is_toolchain =
        |bin: &PathBuf| bin.is_absolute() && bin.ends_with("bin") && bin.parent() != env::home_dir().as_deref();
    for bin in env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(is_toolchain) {
        paths.extend(BESIDE_BIN.map(|name| bin.with_file_name(name)));
        paths.push(bin);
    }
    paths.extend(managers().flat_map(|(_, folder, parts)| parts.iter().map(move |part| folder.join(part))));
    paths.retain(|path| path.exists());
    paths
}

pub(super) fn environment(cell: &Cell<'_>) -> Vec<(&'static str, OsString)> {
    let names = PASSED_ON.into_iter().chain(PASSED_TO_SETUP.split_whitespace().filter(|_| cell.network));
    let inherited = names.filter_map(|name| Some((name, env::var_os(name)?)));
    let inherited = inherited.filter(|(name, value)| *name == "PATH" || !value.to_string_lossy().contains('@'));
    let own = |folder| Path::join(cell.own, folder).into_os_string();
    let fixed = [
        ("HOME", own(copy::HOME)),
        ("TMPDIR", own(copy::TEMPORARY)),
        ("LANG", "C.UTF-8".into()),
        ("NO_COLOR", "1".into()),
        ("CI", "true".into()),
    ];
    inherited.chain(managers().map(|(variable, folder, _)| (variable, folder.into()))).chain(fixed).collect()
}
