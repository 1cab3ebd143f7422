//! Checks a server's certificate against `sslrootcert`.
//!
//! rustls does the work where it can. It follows the web's rules, though, and PostgreSQL's manual makes certificates
//! that break three of them: one that is its own root, one of X.509 version 1, and one that has only a common name.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Any, Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

#[derive(Debug, PartialEq)]
pub enum Check {
    /// The server only has to hold its certificate's key, on which channel binding relies.
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub struct Verifier {
    pub check: Check,
    pub roots: Vec<CertificateDer<'static>>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing {
            self.check_issuer(own, intermediates, now)?;
        }
        if self.check == Check::IssuerAndName {
            self.check_name(own, intermediates, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(own) else {
            return crypto::verify_tls12_signature(message, own, signed, &self.algorithms);
        };
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|algorithm| has_signed(&own, *algorithm, message, signed.signature())) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(own).ok_or(CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    fn check_issuer(&self, own: &CertificateDer, intermediates: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        if self.roots.iter().any(|root| root == own) {
            return check_dates(&parse(own).ok_or(CertificateError::BadEncoding)?, now);
        }
        if let Some(own) = version_1(own) {
            let mut roots = self.roots.iter().filter_map(parse);
            let issuer = roots.find(|root| self.has_issued(root, &own)).ok_or(CertificateError::UnknownIssuer)?;
            return check_dates(&issuer, now).and(check_dates(&own, now));
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.iter().cloned());
        verify_server_cert_signed_by_trust_anchor(&own.try_into()?, &roots, intermediates, now, self.algorithms.all)
    }

    fn has_issued(&self, root: &Certificate, own: &Certificate) -> bool {
        let Ok(message) = own.tbs_certificate.to_der() else { return false };
        let verifies = |algorithm: &&dyn SignatureVerificationAlgorithm| {
            is_algorithm(&own.signature_algorithm, &algorithm.signature_alg_id())
                && has_signed(root, *algorithm, &message, own.signature.raw_bytes())
        };
        root.tbs_certificate.subject == own.tbs_certificate.issuer && self.algorithms.all.iter().any(verifies)
    }

    fn check_name(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
    ) -> Result<(), Error> {
        let refusal = match ParsedCertificate::try_from(own).map(|own| verify_server_name(&own, name)) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(refusal)) => refusal,
            Err(_) => CertificateError::NotValidForName.into(),
        };
        // An issuer's limits on names have been checked only against the alternative names.
        let is_unlimited = |issuer: Option<Certificate>| {
            issuer.is_some_and(|issuer| matches!(issuer.tbs_certificate.get::<NameConstraints>(), Ok(None)))
        };
        let are_unlimited = self.roots.iter().map(parse).chain(intermediates.iter().map(parse)).all(is_unlimited);
        if are_unlimited && parse(own).is_some_and(|own| has_legacy_name(&own, name)) { Ok(()) } else { Err(refusal) }
    }
}

pub fn public_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    match ParsedCertificate::try_from(certificate) {
        Ok(parsed) => Some(parsed.subject_public_key_info()),
        Err(_) => Some(parse(certificate)?.tbs_certificate.subject_public_key_info.to_der().ok()?.into()),
    }
}

fn parse(certificate: &CertificateDer) -> Option<Certificate> {
    Certificate::from_der(certificate).ok()
}

/// Such a certificate has no extensions, so its issuer and its dates are all that there is to check.
fn version_1(certificate: &CertificateDer) -> Option<Certificate> {
    parse(certificate).filter(|it| it.tbs_certificate.version == Version::V1 && it.tbs_certificate.extensions.is_none())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = &certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

fn has_signed(
    signer: &Certificate,
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
}

fn is_algorithm(found: &AlgorithmIdentifierOwned, wanted: &[u8]) -> bool {
    Any::encode_from(found).is_ok_and(|encoded| encoded.value() == wanted)
}

/// libpq also takes an address that is written as a DNS name, and the common name of a certificate that has no
/// alternative name of the host's kind.
fn has_legacy_name(certificate: &Certificate, host: &ServerName) -> bool {
    let Ok(alternatives) = certificate.tbs_certificate.get::<SubjectAltName>() else { return false };
    let is_address = matches!(host, ServerName::IpAddress(_));
    let host = host.to_str();
    let mut has_same_kind = false;
    for alternative in alternatives.map(|(_critical, names)| names.0).unwrap_or_default() {
        match alternative {
            GeneralName::DnsName(name) if is_match(name.as_bytes(), &host) => return true,
            GeneralName::DnsName(_) => has_same_kind |= !is_address,
            GeneralName::IpAddress(_) => has_same_kind |= is_address,
            _ => {}
        }
    }
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|set| set.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    !has_same_kind && common_name.is_some_and(|name| is_match(name.value.value(), &host))
}

/// A leading `*` stands for one label.
fn is_match(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, parent))) => !domain.is_empty() && domain.eq_ignore_ascii_case(parent.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
