//! A reducer's sorted input, cut into groups.

use std::marker::PhantomData;

use super::{Data, Role};
use crate::engine::pulse::Pulse;
use crate::record::{Batch, Record, RecordSource, Slack};
use crate::shuffle::ordering::SortOrder;
use crate::{Error, Result};

/// The values of one key, in input order.
pub struct Values<'a, K, V> {
    source: &'a mut dyn RecordSource,
    pulse: &'a Pulse,
    batch: Batch,
    next: usize,
    has_ended: bool,
    /// Keys are one group while this gives the same bytes. With none, while they are equal.
    grouping: Option<&'a dyn SortOrder>,
    group: Vec<u8>,
    candidate: Vec<u8>,
    /// Whether the next record is known to be in the present group, or known not to be.
    next_belongs: Option<bool>,
    failure: Option<Error>,
    types: PhantomData<fn() -> (K, V)>,
}

impl<'a, K: Data, V: Data> Values<'a, K, V> {
    pub(super) fn new(
        source: &'a mut dyn RecordSource,
        pulse: &'a Pulse,
        grouping: Option<&'a dyn SortOrder>,
    ) -> Self {
        Self {
            source,
            pulse,
            batch: Batch::default(),
            next: 0,
            has_ended: false,
            grouping,
            group: Vec::new(),
            candidate: Vec::new(),
            next_belongs: Some(false),
            failure: None,
            types: PhantomData,
        }
    }

    /// Passes over what is left of the group, and puts the next one's first key in `key`.
    #[inline(always)]
    pub(super) fn next_group(&mut self, key: &mut Vec<u8>) -> Result<bool> {
        while self.next_in_group().is_some() {}
        if !self.has_record() {
            return self.failure.take().map_or(Ok(false), Err);
        }
        let first = self.batch.get(self.next).map_or(Slack::exact(&[]), |record| record.key_with_slack());
        self.pulse.beat();
        key.clear();
        first.append_to(key);
        self.group.clear();
        match self.grouping {
            Some(grouping) => grouping.write_sort_key(&mut self.group, K::HASHED_AS, &first)?,
            None => first.append_to(&mut self.group),
        }
        self.next_belongs = Some(true);
        Ok(true)
    }

    #[inline(always)]
    fn has_record(&mut self) -> bool {
        self.next < self.batch.len() || self.refill()
    }

    #[inline(never)]
    fn refill(&mut self) -> bool {
        while !self.has_ended {
            self.next = 0;
            match self.source.refill(&mut self.batch) {
                Ok(true) if self.batch.is_empty() => {}
                Ok(true) => return true,
                ended => self.end(ended.err()),
            }
        }
        false
    }

    /// Ends the input. The reducer sees too few values, but its attempt fails as soon as it returns.
    #[cold]
    fn end(&mut self, failure: Option<Error>) {
        self.batch.clear();
        (self.has_ended, self.next_belongs) = (true, Some(false));
        self.failure = self.failure.take().or(failure);
    }

    #[inline(always)]
    fn next_in_group(&mut self) -> Option<usize> {
        let belongs = self.next_belongs.unwrap_or_else(|| self.has_record() && self.is_next_in_group());
        self.next_belongs = (!belongs).then_some(false);
        self.next += usize::from(belongs);
        belongs.then(|| self.next - 1)
    }

    #[inline(always)]
    fn is_next_in_group(&mut self) -> bool {
        let key = self.batch.get(self.next).map(|record| record.key()).unwrap_or_default();
        let Some(grouping) = self.grouping else { return key == self.group };
        self.candidate.clear();
        match grouping.write_sort_key(&mut self.candidate, K::HASHED_AS, key) {
            Ok(()) => return self.candidate == self.group,
            Err(error) => self.end(Some(error)),
        }
        false
    }

    #[inline(always)]
    fn read<'v, T>(&'v mut self, decode: impl FnOnce(Record<'v>) -> Result<T>) -> Option<T> {
        let index = self.next_in_group()?;
        self.pulse.beat();
        let Self { batch, failure, .. } = self;
        decode(batch.get(index)?).map_err(|error| failure.get_or_insert(error)).ok()
    }

    /// The next value without copying it: a `&str` or `&[u8]` that lasts until the next call.
    #[inline]
    pub fn next_ref(&mut self) -> Option<V::Ref<'_>> {
        self.read(|record| V::view(Role::Value, record.value()))
    }

    /// The next value with its own key, which differs from the group's first under `group_by`.
    pub fn next_with_key(&mut self) -> Option<(K, V)> {
        self.read(|record| Ok((K::decode(Role::Key, record.key())?, V::decode(Role::Value, record.value())?)))
    }

    #[inline(always)]
    pub(super) fn check(&mut self) -> Result<()> {
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }
}

impl<K: Data, V: Data> Iterator for Values<'_, K, V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.read(|record| V::decode(Role::Value, record.value()))
    }
}
