//! A column of long values, compressed a few at a time. Reading one decodes only its page, and its length takes none.
//!
//! ```text
//! pages = numbers (lengths), count, numbers (values in each page), string (section of a page's values)…
//! ```

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::MAX_COLUMN_BYTES;
use super::memory::MemoryLimit;
use super::numbers::{self, NO_KEYS};
use super::part::{Input, Output};
use super::section;
use super::volume::Series;
use crate::engine::wire::{Corrupt, Reader, ensure, put_number, put_string};

pub const PAGES: u8 = 7;
const BAD: &str = "a block's pages do not fit its values";

/// A page ends with the value that takes it to `page_bytes`.
pub fn write(
    values: &[&[u8]],
    page_bytes: usize,
    mut write_section: impl FnMut(&mut Vec<u8>, &[u8]),
) -> Output {
    let mut filled = 0;
    let ends_page = |value: &&[u8]| {
        filled += value.len();
        let is_full = filled >= page_bytes;
        filled *= usize::from(!is_full);
        is_full
    };
    let pages: Vec<_> = values.split_inclusive(ends_page).collect();
    let (mut out, mut section) = (Output::tagged(PAGES), Vec::new());
    numbers::write(&mut out.bits, &Vec::from_iter(values.iter().map(|value| value.len() as u64)), &[]);
    put_number(&mut out.bits, pages.len() as u64);
    numbers::write(&mut out.bits, &Vec::from_iter(pages.iter().map(|page| page.len() as u64)), &[]);
    for page in pages {
        section.clear();
        write_section(&mut section, &page.concat());
        put_string(&mut out.bits, &section);
    }
    out
}

pub struct Pages {
    /// Where each value starts in the whole text, and where the last ends.
    bounds: Vec<u32>,
    pages: Vec<Page>,
    last_read: Cell<usize>,
}

type Text = (Vec<u8>, MemoryLimit);

struct Page {
    values: Range<u32>,
    /// How far the section's start and end are from the end of the column's part.
    section: (u32, u32),
    text: RefCell<Option<Box<Text>>>,
}

impl Pages {
    pub fn read(input: &mut Input, count: usize) -> Result<Pages, Corrupt> {
        let lengths = numbers::read_below(input, count, NO_KEYS, MAX_COLUMN_BYTES + 1)?;
        let total = lengths.iter().sum::<u64>() as usize;
        ensure(total <= MAX_COLUMN_BYTES, BAD)?;
        input.memory.set_aside(total)?;
        let page_count = input.count(count)?;
        input.memory.spend(page_count, size_of::<Page>())?;
        let (mut pages, mut first) = (Vec::with_capacity(page_count), 0);
        for len in numbers::read_below(input, page_count, NO_KEYS, count + 1)? {
            let (size, end) = (input.bits.string()?.len() as u32, input.bits.rest().len() as u32);
            let values = first..first + len as u32;
            ensure(len > 0 && values.end as usize <= count, BAD)?;
            first = values.end;
            pages.push(Page { values, section: (end + size, end), text: None.into() });
        }
        ensure(first as usize == count, BAD)?;
        Ok(Pages { bounds: super::strings::bounds(&lengths), pages, last_read: 0.into() })
    }

    pub fn len_of(&self, index: usize) -> usize {
        (self.bounds[index + 1] - self.bounds[index]) as usize
    }

    /// `part` is what the column was read from.
    pub fn append(
        &self,
        index: usize,
        part: &[u8],
        series: &[Series],
        out: &mut Vec<u8>,
    ) -> Result<(), Corrupt> {
        if !self.pages[self.last_read.get()].values.contains(&(index as u32)) {
            self.last_read.set(self.pages.partition_point(|page| page.values.end as usize <= index));
        }
        let page = &self.pages[self.last_read.get()];
        let [start, end] =
            [page.values.start, page.values.end].map(|value| self.bounds[value as usize] as usize);
        let mut decoded = page.text.borrow_mut();
        let (text, _) = &**match &mut *decoded {
            Some(text) => text,
            empty => empty.insert(page.decode(part, series, end - start)?),
        };
        out.extend_from_slice(&text[self.bounds[index] as usize - start..][..self.len_of(index)]);
        Ok(())
    }

    /// Drops the decoded pages but for the one that a reader is likely to be in.
    pub fn shed(&self) {
        let others = self.pages.iter().enumerate().filter(|&(number, _)| number != self.last_read.get());
        others.for_each(|(_, page)| drop(page.text.take()));
    }
}

impl Page {
    fn decode(&self, part: &[u8], series: &[Series], len: usize) -> Result<Box<Text>, Corrupt> {
        let [start, end] = [self.section.0, self.section.1].map(|back| part.len() - back as usize);
        let (mut input, memory) = (Reader::new(&part[start..end]), MemoryLimit::new(len));
        let text = section::read(&mut input, &memory, series)?;
        ensure(input.is_empty() && text.len() == len, BAD)?;
        Ok(Box::new((text, memory)))
    }
}
