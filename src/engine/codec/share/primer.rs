//! Priming zstd with text from an earlier block, so that keys, templates and phrases are not spelt out in each.

use std::sync::Arc;

use super::{Recalled, Sharer, Topic};
use crate::engine::codec::choose::{Encoder, Values, total_len};
use crate::engine::codec::column::STRINGS;
use crate::engine::codec::part::Output;
use crate::engine::codec::section::{Compressor, Primed};
use crate::engine::codec::volume::{Series, Volume};
use crate::engine::codec::{pages, strings};

/// Less text than this cannot pay for a frame.
const LEAST_TEXT_BYTES: usize = 64;
const PRIMER_BYTES: usize = 32 << 10;
/// A primer is made anew after this many blocks, which keeps it like the text of the day.
const PRIMER_BLOCKS: u32 = 64;
/// A page takes about 6 µs to decode, which is what one cold entry then costs.
const PAGE_BYTES: usize = 8 << 10;
/// Without a primer, smaller pages would cost too much space.
const UNPRIMED_PAGE_BYTES: usize = 32 << 10;
/// A page grows to hold a few large values, up to this size.
const MOST_PAGE_BYTES: usize = 32 << 10;

fn shrinks(text_len: usize, compressed_len: usize) -> bool {
    compressed_len * 8 <= text_len * 7
}

/// Values from all over a column, about `bytes` in all.
pub fn sample(values: Values, bytes: usize) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes);
    for value in values.iter().step_by((total_len(values) / bytes).max(1)) {
        text.extend_from_slice(&value[..value.len().min(bytes - text.len())]);
    }
    text
}

fn new_primer(text: &[u8], compressor: &mut Compressor) -> Arc<Volume> {
    let mut column = Output::tagged(STRINGS);
    strings::write(&mut column, &[&[&[0], text].concat()], compressor);
    Volume::of_part(None, (1, 1), &column.into_part(compressor)).expect("a primer is within the limits")
}

impl Sharer<'_> {
    /// The part that holds a field's column, or the table.
    pub fn part(&mut self, name: &[u8], mut output: Output, encoder: &mut Encoder) -> Vec<u8> {
        let topic = Topic::primer(name);
        let (text, section) = output.compress_text(&mut encoder.compressor);
        // A few names do not shrink by themselves, and still recur.
        let may_recur =
            text.len() >= LEAST_TEXT_BYTES && (text.len() < 512 || shrinks(text.len(), section.len()));
        let primer = || text[..text.len().min(PRIMER_BYTES)].to_vec();
        if may_recur && let Some((volume, is_new)) = self.primer(topic, primer, encoder) {
            let mut primed = Vec::new();
            self.prime(&volume, encoder).write(&mut primed, text);
            if is_new || primed.len() + 32.max(section.len() / 16) <= section.len() {
                *section = primed;
                self.used.push(volume);
            } else {
                self.rest(topic);
            }
        }
        output.into_part(&mut encoder.compressor)
    }

    /// `ratio` is a size of some of the text, and that of the same once compressed.
    pub fn pages(
        &mut self,
        name: &[u8],
        values: Values,
        ratio: (usize, usize),
        encoder: &mut Encoder,
    ) -> Output {
        let page_bytes = (4 * total_len(values) / values.len()).clamp(PAGE_BYTES, MOST_PAGE_BYTES);
        if !shrinks(ratio.0, ratio.1) {
            return pages::write(values, page_bytes, |out, text| encoder.compressor.write(out, text));
        }
        let primer = || sample(values, PRIMER_BYTES);
        let Some((volume, _)) = self.primer(Topic::primer(name), primer, encoder) else {
            return pages::write(values, UNPRIMED_PAGE_BYTES, |out, text| {
                encoder.compressor.write(out, text)
            });
        };
        let mut primed = self.prime(&volume, encoder);
        self.used.push(volume);
        pages::write(values, page_bytes, |out, text| primed.write(out, text))
    }

    /// And whether it is new.
    fn primer(
        &mut self,
        topic: Topic,
        text: impl FnOnce() -> Vec<u8>,
        encoder: &mut Encoder,
    ) -> Option<(Arc<Volume>, bool)> {
        match self.recall(topic) {
            Recalled::Resting => None,
            Recalled::Offered(offer) => Some((offer.volume, false)),
            Recalled::Nothing => {
                let volume = new_primer(&text(), &mut encoder.compressor);
                self.offer(topic, &volume, Vec::new(), PRIMER_BLOCKS);
                Some((volume, true))
            }
        }
    }

    fn prime<'e>(&self, volume: &Arc<Volume>, encoder: &'e mut Encoder) -> Primed<'e> {
        encoder
            .compressor
            .prime(self.next_series(), Series::open(volume).primer().expect("it was written as a primer"))
    }
}
