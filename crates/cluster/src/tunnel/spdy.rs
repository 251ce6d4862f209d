//! The few frames of SPDY/3.1 that port forwarding uses.

use std::io::{self, Write};

use bytes::{Buf, Bytes, BytesMut};
use flate2::{Compression, write::ZlibEncoder};

/// A frame begins with its stream or, for these, its type; then come its flags and its length.
const HEAD: usize = 8;
const CONTROL: u32 = 1 << 31;
const VERSION: u32 = 3 << 16;
const SYN_STREAM: u32 = CONTROL | VERSION | 1;
const SYN_REPLY: u32 = CONTROL | VERSION | 2;
const RST_STREAM: u32 = CONTROL | VERSION | 3;
const PING: u32 = CONTROL | VERSION | 6;
const FIN: u8 = 1;
const CANCEL: u32 = 5;

pub(super) enum Frame {
    Accepted,
    Data(Bytes),
    Finished,
    Reset,
}

fn frame(kind: u32, parts: &[&[u8]]) -> Vec<u8> {
    let length = parts.iter().map(|part| part.len() as u32).sum::<u32>();
    [&[&kind.to_be_bytes()[..], &length.to_be_bytes()], parts].concat().concat()
}

pub(super) fn data(stream: u32, bytes: &[u8]) -> Vec<u8> {
    frame(stream, &[bytes])
}

pub(super) fn reset(stream: u32) -> Vec<u8> {
    frame(RST_STREAM, &[&stream.to_be_bytes(), &CANCEL.to_be_bytes()])
}

pub(super) fn ping() -> Vec<u8> {
    frame(PING, &[&1_u32.to_be_bytes()])
}

/// The headers of all streams make up one zlib stream. It needs SPDY's dictionary only if it says that it has one.
pub(super) struct Opener(ZlibEncoder<Vec<u8>>);

impl Default for Opener {
    fn default() -> Self {
        Self(ZlibEncoder::new(Vec::new(), Compression::none()))
    }
}

impl Opener {
    pub fn open(&mut self, stream: u32, headers: &[(&str, &str)]) -> io::Result<Vec<u8>> {
        self.0.write_all(&(headers.len() as u32).to_be_bytes())?;
        for text in headers.iter().flat_map(|(name, value)| [name, value]) {
            self.0.write_all(&(text.len() as u32).to_be_bytes())?;
            self.0.write_all(text.as_bytes())?;
        }
        self.0.flush()?;
        let no_parent_or_priority = [0; 6];
        Ok(frame(SYN_STREAM, &[&stream.to_be_bytes(), &no_parent_or_priority, &std::mem::take(self.0.get_mut())]))
    }
}

/// Holds the start of a frame until the rest has come.
#[derive(Default)]
pub(super) struct Reader(BytesMut);

impl Reader {
    /// The frames that are now whole, each with its stream.
    pub fn read(&mut self, more: &[u8]) -> Vec<(u32, Frame)> {
        self.0.extend_from_slice(more);
        let mut frames = Vec::new();
        while let Some((kind, flags, mut body)) = self.next_whole() {
            match kind {
                SYN_REPLY => frames.extend(body.try_get_u32().map(|stream| (stream, Frame::Accepted))),
                RST_STREAM => frames.extend(body.try_get_u32().map(|stream| (stream, Frame::Reset))),
                CONTROL.. => {}
                stream => {
                    frames.extend((!body.is_empty()).then_some((stream, Frame::Data(body))));
                    frames.extend((flags & FIN != 0).then_some((stream, Frame::Finished)));
                }
            }
        }
        frames
    }

    fn next_whole(&mut self) -> Option<(u32, u8, Bytes)> {
        let mut head = self.0.get(..HEAD)?;
        let (kind, flags, length) = (head.get_u32(), head.get_u8(), head.get_uint(3) as usize);
        (self.0.len() >= HEAD + length).then(|| (kind, flags, self.0.split_to(HEAD + length).freeze().slice(HEAD..)))
    }
}
