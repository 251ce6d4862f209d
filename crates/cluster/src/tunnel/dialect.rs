//! The two ways in which a server frames connections on a WebSocket.

use std::io;

use bytes::Bytes;
use tokio_tungstenite::tungstenite::Message;

use super::spdy::{self, Frame};

/// A server that has the first takes it. Kubernetes 1.30 has only the second.
pub(super) const OFFERED: &str = "SPDY/3.1+portforward.k8s.io, v4.channel.k8s.io";
const DATA_CHANNEL: u8 = 0;

/// Counts the connections of one link, from zero.
pub(super) type Number = u32;

pub(super) enum Said {
    Open,
    Data(Bytes),
    Close,
}

/// A connection has two halves, one for data and one for errors.
#[derive(Debug, PartialEq)]
pub(super) enum Heard {
    HalfOpened,
    Data(Bytes),
    Complaint(String),
    HalfFinished,
    Reset,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// Any number of connections, each a pair of SPDY streams: one for errors, then one for data.
    Streams,
    /// One connection, made at once. The first byte of a message says whether it is data or an error.
    Channels,
}

impl Dialect {
    pub fn named(protocol: &[u8]) -> Self {
        if protocol.starts_with(b"SPDY") { Self::Streams } else { Self::Channels }
    }

    pub fn codec(self, port: u16) -> (Encoder, Decoder) {
        match self {
            Self::Streams => (Encoder::Streams(Box::default(), port), Decoder::Streams(Default::default())),
            Self::Channels => (Encoder::Channels, Decoder::Channels { greetings: 0 }),
        }
    }
}

pub(super) enum Encoder {
    Streams(Box<spdy::Opener>, u16),
    Channels,
}

impl Encoder {
    pub fn encode(&mut self, number: Number, said: Said) -> io::Result<Option<Message>> {
        // A client's streams have odd numbers.
        let (errors, data) = (4 * number + 1, 4 * number + 3);
        let bytes = match (self, said) {
            (Self::Streams(opener, port), Said::Open) => {
                let (port, number) = (port.to_string(), number.to_string());
                let headers = |kind| [("streamtype", kind), ("port", port.as_str()), ("requestid", &number)];
                [opener.open(errors, &headers("error"))?, opener.open(data, &headers("data"))?].concat()
            }
            (Self::Streams(..), Said::Data(bytes)) => spdy::data(data, &bytes),
            (Self::Streams(..), Said::Close) => [spdy::reset(data), spdy::reset(errors)].concat(),
            (Self::Channels, Said::Data(bytes)) => [&[DATA_CHANNEL], &bytes[..]].concat(),
            (Self::Channels, Said::Open | Said::Close) => return Ok(None),
        };
        Ok(Some(Message::binary(bytes)))
    }

    /// A ping that travels all the way to the node.
    pub fn ping(&self) -> Message {
        match self {
            Self::Streams(..) => Message::binary(spdy::ping()),
            Self::Channels => Message::Ping(Bytes::new()),
        }
    }
}

pub(super) enum Decoder {
    Streams(spdy::Reader),
    Channels { greetings: u8 },
}

impl Decoder {
    pub fn decode(&mut self, message: Message) -> Vec<(Number, Heard)> {
        let complaint = |text: &[u8]| Heard::Complaint(String::from_utf8_lossy(text).into_owned());
        match (self, message) {
            (Self::Streams(reader), Message::Binary(message)) => {
                let heard = |(stream, frame): (u32, Frame)| {
                    let heard = match frame {
                        Frame::Accepted => Heard::HalfOpened,
                        Frame::Data(bytes) if stream % 4 == 3 => Heard::Data(bytes),
                        Frame::Data(text) => complaint(&text),
                        Frame::Finished => Heard::HalfFinished,
                        Frame::Reset => Heard::Reset,
                    };
                    (stream / 4, heard)
                };
                reader.read(&message).into_iter().map(heard).collect()
            }
            (Self::Channels { greetings }, Message::Binary(message)) => match message.split_first() {
                // Each of the two channels begins with the port's number.
                Some((_, [_, _])) if *greetings < 2 => {
                    *greetings += 1;
                    vec![(0, Heard::HalfOpened)]
                }
                None | Some((_, [])) => Vec::new(),
                Some((&DATA_CHANNEL, _)) => vec![(0, Heard::Data(message.slice(1..)))],
                Some((_, text)) => vec![(0, complaint(text))],
            },
            (Self::Channels { .. }, Message::Close(_)) => vec![(0, Heard::Reset)],
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded<'a>(dialect: Dialect, messages: impl Iterator<Item = &'a [u8]>) -> Vec<(Number, Heard)> {
        let (_, mut decoder) = dialect.codec(80);
        messages.flat_map(|message| decoder.decode(Message::binary(message.to_vec()))).collect()
    }

    #[test]
    fn streams_read_the_same_wherever_the_messages_are_cut() {
        let wire: [&[u8]; 8] = [
            b"\x80\x03\x00\x02\x00\x00\x00\x06\x00\x00\x00\x05zz",
            b"\x80\x03\x00\x02\x00\x00\x00\x06\x00\x00\x00\x07zz",
            b"\x80\x03\x00\x06\x00\x00\x00\x04\x00\x00\x00\x01",
            b"\x00\x00\x00\x07\x01\x00\x00\x02hi",
            b"\x00\x00\x00\x01\x00\x00\x00\x02no",
            b"\x00\x00\x00\x05\x01\x00\x00\x00",
            b"\x80\x03\x00\x03\x00\x00\x00\x00",
            b"\x80\x03\x00\x03\x00\x00\x00\x08\x00\x00\x00\x03\x00\x00\x00\x05",
        ];
        let heard = [
            (1, Heard::HalfOpened),
            (1, Heard::HalfOpened),
            (1, Heard::Data("hi".into())),
            (1, Heard::HalfFinished),
            (0, Heard::Complaint("no".into())),
            (1, Heard::HalfFinished),
            (0, Heard::Reset),
        ];
        let wire = wire.concat();
        for length in 1..=wire.len() {
            assert_eq!(decoded(Dialect::Streams, wire.chunks(length)), heard, "{length}");
        }
    }

    #[test]
    fn two_bytes_are_a_greeting_only_at_the_start() {
        let wire: [&[u8]; 5] = [b"\x00P\x00", b"\x01P\x00", b"\x00hi", b"\x01", b"\x01no"];
        let heard = [Heard::HalfOpened, Heard::HalfOpened, Heard::Data("hi".into()), Heard::Complaint("no".into())];
        assert_eq!(decoded(Dialect::Channels, wire.into_iter()), heard.map(|heard| (0, heard)));
    }
}
