//! Who may talk to whom: addresses, certificates and tokens. No type here that holds a token can be printed.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use subtle::ConstantTimeEq;
use tamis::{Error, Result};
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, ServerTlsConfig, Uri};
use tonic::{Request, Status};

use super::{GREETING, root_cause};

const HEADER: &str = "authorization";
const SHORTEST_TOKEN: usize = 16;

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| Error::from(error).in_file(path))
}

/// A token as it travels, and the one site that it is good for, or else all.
struct Grant {
    site: Option<String>,
    header: AsciiMetadataValue,
}

/// Reads lines of `TOKEN` or `SITE TOKEN`. There is at least one.
fn read_grants(path: &Path) -> Result<Vec<Grant>> {
    let refuse = |fault: String| Error::Invalid(fault).in_file(path);
    let text = read(path)?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let grants =
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(|(number, line)| {
            let (site, token) = match line.rsplit_once(char::is_whitespace) {
                Some((site, token)) => (Some(site.trim_end().to_owned()), token),
                None => (None, line),
            };
            let header = AsciiMetadataValue::try_from(format!("Bearer {token}")).ok();
            let Some(mut header) = header.filter(|_| token.is_ascii() && token.len() >= SHORTEST_TOKEN)
            else {
                return Err(refuse(format!(
                    "line {number}: a token has at least {SHORTEST_TOKEN} ASCII characters"
                )));
            };
            header.set_sensitive(true);
            Ok(Grant { site, header })
        });
    let grants = grants.collect::<Result<Vec<_>>>()?;
    if grants.is_empty() { Err(refuse("it holds no token".into())) } else { Ok(grants) }
}

/// The tokens that a coordinator accepts. Without any, it asks for none.
pub(super) struct Tokens(Vec<Grant>);

impl Tokens {
    /// Fails unless the call has a token that is good for `site`, or without one for some site.
    pub fn check(&self, call: &MetadataMap, site: Option<&str>) -> Result<(), Status> {
        let given = call.get(HEADER).map_or(&[][..], AsciiMetadataValue::as_bytes);
        let grants = self
            .0
            .iter()
            .filter(|grant| site.is_none() || grant.site.is_none() || grant.site.as_deref() == site);
        let is_good =
            grants.fold(false, |found, grant| found | bool::from(grant.header.as_bytes().ct_eq(given)));
        match site {
            _ if is_good || self.0.is_empty() => Ok(()),
            Some(site) => Err(Status::unauthenticated(format!("the token is not that of site {site}"))),
            None if given.is_empty() => Err(Status::unauthenticated("a token is needed")),
            None => Err(Status::unauthenticated("the token is wrong")),
        }
    }
}

/// Where a coordinator listens. Any address but loopback needs both TLS and tokens.
pub struct Listen {
    /// Port 0 takes any that is free.
    pub address: SocketAddr,
    /// The PEM files of its certificate chain and its private key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// A file with lines of `TOKEN`, which is good for every site, or `SITE TOKEN`.
    pub token_file: Option<PathBuf>,
}

impl Listen {
    /// A server that is not yet bound, and the tokens to ask for.
    pub(super) fn prepare(&self) -> Result<(tonic::transport::Server, Tokens)> {
        if !self.address.ip().is_loopback() && (self.tls.is_none() || self.token_file.is_none()) {
            return Err(Error::Invalid(format!(
                "{} is not a loopback address, so it needs TLS and a token: give --tls-cert, --tls-key and \
                 --token-file",
                self.address
            )));
        }
        let tokens = Tokens(self.token_file.as_deref().map(read_grants).transpose()?.unwrap_or_default());
        let server = tonic::transport::Server::builder();
        let Some((chain, key)) = &self.tls else { return Ok((server, tokens)) };
        let tls = ServerTlsConfig::new().identity(Identity::from_pem(read(chain)?, read(key)?));
        let server = server.tls_config(tls.timeout(GREETING)).map_err(|error| {
            let (chain, key, cause) = (chain.display(), key.display(), root_cause(&error));
            Error::Invalid(format!("{chain} and {key} are not a certificate and its key: {cause}"))
        })?;
        Ok((server, tokens))
    }
}

/// A coordinator, as a site or an operator reaches it.
#[derive(Clone)]
pub struct Address {
    pub(super) name: String,
    pub(super) endpoint: Endpoint,
    token: Option<AsciiMetadataValue>,
}

impl Address {
    /// The coordinator at `HOST:PORT`. It is reached over TLS if that starts with `https://`, or with an
    /// `authority`, the PEM file of the certificates to trust in place of the system's. Off loopback it must be.
    pub fn new(address: &str, authority: Option<&Path>, token_file: Option<&Path>) -> Result<Self> {
        let refuse = |fault: &str| Error::Invalid(format!("cannot connect to {address}: {fault}"));
        let (scheme, place) = address
            .split_once("://")
            .unwrap_or((if authority.is_some() { "https" } else { "http" }, address));
        let uri = format!("{scheme}://{place}").parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.port().is_some() && uri.path() == "/" && !place.contains('@'));
        let uri = uri.ok_or_else(|| refuse("an address is HOST:PORT"))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let endpoint = Endpoint::from(uri).connect_timeout(GREETING);
        let tls = ClientTlsConfig::new().domain_name(host).timeout(GREETING);
        let endpoint = match (scheme, authority) {
            ("https", Some(path)) => {
                endpoint.tls_config(tls.ca_certificate(Certificate::from_pem(read(path)?)))
            }
            ("https", None) => endpoint.tls_config(tls.with_native_roots()),
            ("http", None) if is_loopback => Ok(endpoint),
            ("http", None) => {
                return Err(refuse(
                    "it is not a loopback address, and nothing is sent to another without TLS: give --tls-ca, \
                     or start the address with https://",
                ));
            }
            _ => return Err(refuse("leave out the scheme, or make it https://")),
        };
        let token = match token_file.map(|path| (path, read_grants(path))) {
            Some((_, Err(error))) => return Err(error),
            Some((_, Ok(mut grants))) if grants.len() == 1 => grants.pop().map(|grant| grant.header),
            Some((path, _)) => {
                return Err(Error::Invalid("it holds more than one token".into()).in_file(path));
            }
            None => None,
        };
        Ok(Self {
            name: address.into(),
            endpoint: endpoint.map_err(|error| refuse(&root_cause(&error)))?,
            token,
        })
    }

    /// A call with the token.
    pub(super) fn request<T>(&self, body: T) -> Request<T> {
        let mut request = Request::new(body);
        if let Some(token) = &self.token {
            request.metadata_mut().insert(HEADER, token.clone());
        }
        request
    }
}
