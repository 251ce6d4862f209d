//! Certificates. kube refuses two that kubectl takes: a version 1 client's, and a server's own given as the authority.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{Config, client::ConfigExt, config::AuthInfo};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;

use crate::error::root_cause;

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    pub fn of(user: &AuthInfo) -> Result<Option<Self>, String> {
        let certificate = inline_or_file(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
        let key =
            inline_or_file(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), user.client_key.as_deref())?;
        Ok(certificate.zip(key).map(|(certificate, key)| Self { certificate, key }))
    }
}

fn inline_or_file(inline: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (inline, path) {
        (Some(data), _) => {
            STANDARD.decode(data).map(Some).or(Err("the client certificate or key is not base64".into()))
        }
        (None, Some(path)) => std::fs::read(path).map(Some).map_err(|error| format!("{path} cannot be read: {error}")),
        (None, None) => Ok(None),
    }
}

pub(super) fn client_config(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    if config.cluster_url.scheme_str() == Some("http") {
        anonymous.root_cert = Some(Vec::new());
    }
    let mut tls = anonymous.rustls_client_config().map_err(|error| root_cause(&error))?;
    if let Some(roots) = config.root_cert.as_ref().filter(|_| !config.accept_invalid_certs) {
        let verifier = RootOrPinned::new(roots, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(identity) = identity {
        let chain = CertificateDer::pem_slice_iter(&identity.certificate).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or("the client certificate is not PEM")?;
        let key =
            PrivateKeyDer::from_pem_slice(&identity.key).or(Err("the client key is not an unencrypted PEM key"))?;
        let key = tls.crypto_provider().key_provider.load_private_key(key).map_err(|error| error.to_string())?;
        // Not `with_client_auth_cert`, which refuses the X.509 v1 certificates that `openssl x509 -req` makes.
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    }
    Ok(tls)
}

/// Also trusts a server whose own certificate is given as the authority, as kubectl does.
#[derive(Debug)]
struct RootOrPinned {
    roots: Vec<Vec<u8>>,
    chain: Arc<WebPkiServerVerifier>,
}

impl RootOrPinned {
    fn new(roots: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| CertificateDer::from(root.as_slice())));
        let chain = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider).build();
        Ok(Self { roots: roots.to_vec(), chain: chain.or(Err("the certificate authority holds no certificate"))? })
    }
}

impl ServerCertVerifier for RootOrPinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before either of these can arise.
            Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if self.roots.iter().any(|root| root.as_slice() == certificate.as_ref()) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}
