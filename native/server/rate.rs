//! Requests per second, by the generic cell rate algorithm: one time per sender is all its state.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::api::{Cause, Problem};
use super::lock;
use super::store::TokenId;

/// A sender may use this much of its allowance at once.
const BURST: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sender {
    Token(TokenId),
    Network(IpAddr),
}

/// One subscriber has a whole /64 of IPv6.
pub fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

pub struct Rates {
    per_second: u32,
    /// When each sender's allowance will be whole again.
    rested: Mutex<HashMap<Sender, Instant>>,
}

impl Rates {
    pub fn new(per_second: u32) -> Self {
        Self { per_second, rested: Mutex::default() }
    }

    pub fn admit(&self, sender: Sender, requests: u32, now: Instant) -> Result<(), Problem> {
        let mut all = lock(&self.rested);
        let rested = all.entry(sender).or_insert(now);
        let next = now.max(*rested) + Duration::from_secs(requests.into()) / self.per_second;
        if next > now + BURST {
            let message = format!("too many requests: the limit is {} a second", self.per_second);
            return Err(Problem::new(Cause::Rate, message).retry_after((next - now - BURST).as_secs() + 1));
        }
        *rested = next;
        Ok(())
    }

    pub fn forget_idle(&self) {
        let now = Instant::now();
        lock(&self.rested).retain(|_, rested| *rested > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_steady_rate_for_each_sender_apart() {
        let (rates, start) = (Rates::new(5), Instant::now());
        let admitted = |token, seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..100).filter(|_| rates.admit(Sender::Token(token), 1, now).is_ok()).count()
        };
        assert_eq!([admitted(1, 0), admitted(2, 0), admitted(1, 2), admitted(1, 1000)], [50, 50, 10, 50]);
    }

    #[test]
    fn addresses_of_one_subscriber_are_one_network() {
        let of = |text: &str| network(text.parse().unwrap());
        assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
        assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
        assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
        assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
    }
}
