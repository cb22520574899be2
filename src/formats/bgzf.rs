//! bgzip: a series of small gzip members that state their own length, so many can be inflated at once.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use flate2::{Decompress, FlushDecompress};
#[cfg(feature = "native")]
use rayon::prelude::*;

use super::crc;

const HEADER_BYTES: usize = 18;
const TRAILER_BYTES: usize = 8;
const MAX_BLOCK_TEXT: usize = 1 << 16;
/// Without threads, a few blocks stay in the cache until they are parsed.
const BLOCKS_PER_BATCH: usize = if cfg!(feature = "native") { 128 } else { 2 };

/// The text of a plain, gzip or bgzip stream.
pub fn open<'a>(mut stream: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut start = Vec::new();
    stream.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start)?;
    let is_bgzf = block_length(&start).is_some();
    let stream = Cursor::new(start).chain(stream);
    if is_bgzf {
        let stream = BufReader::with_capacity(1 << 20, stream);
        return Ok(Box::new(Reader {
            stream,
            blocks: Vec::new(),
            current: 0,
            consumed: 0,
            at_marker: false,
        }));
    }
    let (text, _) = niffler::get_reader(Box::new(stream)).map_err(io::Error::other)?;
    Ok(Box::new(BufReader::with_capacity(1 << 18, text)))
}

/// The whole length of the block with this header.
fn block_length(header: &[u8]) -> Option<usize> {
    match *header {
        [0x1f, 0x8b, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high] => {
            Some(usize::from(u16::from_le_bytes([low, high])) + 1)
        }
        _ => None,
    }
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a bgzip block is damaged")
}

struct Block {
    /// All after the header.
    packed: Vec<u8>,
    text: Vec<u8>,
    inflater: Decompress,
}

impl Block {
    fn inflate(&mut self, scratch: &mut Vec<u64>) -> io::Result<()> {
        let (deflated, trailer) = self.packed.split_last_chunk::<TRAILER_BYTES>().ok_or_else(damaged)?;
        let trailer = u64::from_le_bytes(*trailer);
        let (checksum, length) = (trailer as u32, (trailer >> 32) as usize);
        self.text.resize(length.min(MAX_BLOCK_TEXT), 0);
        self.inflater.reset(false);
        self.inflater.decompress(deflated, &mut self.text, FlushDecompress::Finish).map_err(|_| damaged())?;
        let found = if cfg!(target_arch = "wasm32") {
            crc::folded(&self.text, scratch)
        } else {
            crc::plain(&self.text)
        };
        if self.inflater.total_out() == length as u64 && found == checksum { Ok(()) } else { Err(damaged()) }
    }
}

struct Reader<R> {
    stream: BufReader<R>,
    blocks: Vec<Block>,
    current: usize,
    consumed: usize,
    /// The latest block was empty, as the last one of a whole file is.
    at_marker: bool,
}

impl<R: Read> Reader<R> {
    /// Leaves no blocks at the end of the stream.
    fn read_batch(&mut self) -> io::Result<()> {
        let mut count = 0;
        while count < BLOCKS_PER_BATCH && !self.stream.fill_buf()?.is_empty() {
            let mut header = [0; HEADER_BYTES];
            self.stream.read_exact(&mut header)?;
            let rest =
                block_length(&header).and_then(|all| all.checked_sub(HEADER_BYTES)).ok_or_else(damaged)?;
            if count == self.blocks.len() {
                self.blocks.push(Block {
                    packed: Vec::new(),
                    text: Vec::new(),
                    inflater: Decompress::new(false),
                });
            }
            self.blocks[count].packed.resize(rest, 0);
            self.stream.read_exact(&mut self.blocks[count].packed)?;
            count += 1;
        }
        self.blocks.truncate(count);
        (self.current, self.consumed) = (0, 0);

        #[cfg(feature = "native")]
        self.blocks.par_iter_mut().try_for_each_init(Vec::new, |scratch, block| block.inflate(scratch))?;
        #[cfg(not(feature = "native"))]
        {
            let mut scratch = Vec::new();
            self.blocks.iter_mut().try_for_each(|block| block.inflate(&mut scratch))?;
        }

        match self.blocks.last() {
            Some(last) => self.at_marker = last.text.is_empty(),
            None if self.at_marker => {}
            None => return Err(ErrorKind::UnexpectedEof.into()),
        }
        Ok(())
    }
}

impl<R: Read> BufRead for Reader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        loop {
            match self.blocks.get(self.current) {
                Some(block) if self.consumed < block.text.len() => break,
                Some(_) => (self.current, self.consumed) = (self.current + 1, 0),
                None => self.read_batch()?,
            }
            if self.blocks.is_empty() {
                return Ok(&[]);
            }
        }
        Ok(&self.blocks[self.current].text[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
