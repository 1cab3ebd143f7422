//! Which addresses are the public internet's. No I/O here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// A host, or `host:port`, that may be fetched although it is not public.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct PrivateHost {
    host: String,
    port: Option<u16>,
}

impl TryFrom<String> for PrivateHost {
    type Error = String;

    fn try_from(entry: String) -> Result<Self, String> {
        let url = Url::parse(&format!("http://{entry}")).ok().filter(|_| !entry.contains(['/', '@', '?', '#', '*']));
        let host = url.as_ref().and_then(Url::host_str);
        let host =
            host.ok_or_else(|| format!("{entry:?} is not a host, such as \"wiki.internal\" or \"127.0.0.1:8080\""))?;
        Ok(Self { host: host.to_owned(), port: entry.rsplit_once(':').and_then(|(_, port)| port.parse().ok()) })
    }
}

impl PrivateHost {
    pub(super) fn covers(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host) && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

/// What sort of address this is, unless it is public.
pub(super) fn why_not_public(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(address) => v4(address),
        IpAddr::V6(address) => v6(address),
    }
}

fn v4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        [127, ..] => Some("loopback"),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some("private"),
        [169, 254, ..] => Some("link-local"),
        // Azure serves each machine its own configuration from this public-looking address.
        [168, 63, 129, 16] => Some("private"),
        [0 | 224.., ..]
        | [192, 0, 0 | 2, _]
        | [192, 88, 99, _]
        | [198, 18 | 19, ..]
        | [198, 51, 100, _]
        | [203, 0, 113, _] => Some("reserved"),
        _ => None,
    }
}

fn v6(address: Ipv6Addr) -> Option<&'static str> {
    let carried = |high: u16, low: u16| v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some("loopback"),
        // Mapped, NAT64 and 6to4 addresses reach the IPv4 address that they carry.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            carried(high, low)
        }
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some("private"),
        [0xfe80..=0xfebf, ..] => Some("link-local"),
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Some("reserved"),
        [0x2000..=0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let sorts = [
            (Some("loopback"), "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 2002:7f00:1::"),
            (Some("private"), "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 fd00::1 64:ff9b::a00:1"),
            (Some("link-local"), "169.254.0.1 fe80::1 ::ffff:169.254.0.1"),
            (Some("reserved"), "0.0.0.0 224.0.0.1 255.255.255.255 198.18.0.1 192.0.2.1 :: ::7f00:1 ff02::1 2001::1"),
            (None, "1.1.1.1 172.15.255.255 172.32.0.0 100.128.0.0 223.0.0.1 2606:4700::1 64:ff9b::101:101"),
        ];
        for (sort, addresses) in sorts {
            for address in addresses.split(' ') {
                assert_eq!(why_not_public(address.parse().unwrap()), sort, "{address}");
            }
        }
    }

    #[test]
    fn an_allowed_host_is_that_host_and_port_only() {
        let covers =
            |entry: &str, url: &str| PrivateHost::try_from(entry.to_owned()).unwrap().covers(&url.parse().unwrap());
        assert!(covers("Wiki.internal", "https://wiki.internal:8443/a"));
        assert!(covers("[::1]", "http://[::1]:9/"));
        assert!(covers("wiki.internal:80", "http://wiki.internal/"));
        assert!(!covers("wiki.internal:80", "https://wiki.internal/"));
        assert!(!covers("wiki.internal", "http://wiki.internal.example/"));
        assert!(PrivateHost::try_from("10.0.0.0/8".to_owned()).is_err());
    }
}
