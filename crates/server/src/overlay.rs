//! A cache for this server's documents once the APIServices have had their say.

use std::sync::Arc;

use keelson_registry::{Aggregator, Directory};
use parking_lot::Mutex;

pub(crate) struct Overlay<T> {
    aggregator: Aggregator,
    made: Mutex<Option<Made<T>>>,
}

struct Made<T> {
    own: Arc<T>,
    directory: Arc<Directory>,
    product: Arc<T>,
}

impl<T> Default for Overlay<T> {
    fn default() -> Self {
        Self::new(&Aggregator::default())
    }
}

impl<T> Overlay<T> {
    pub(crate) fn new(aggregator: &Aggregator) -> Self {
        Self { aggregator: aggregator.clone(), made: Mutex::new(None) }
    }

    /// Gives `own` back as long as no user has made an APIService. It never waits for a remote server.
    pub(crate) fn get(&self, own: Arc<T>, make: impl FnOnce(&T, &Arc<Directory>) -> T) -> Arc<T> {
        let (directory, mut cached) = (self.aggregator.directory(), self.made.lock());
        cached.take_if(|made| !(Arc::ptr_eq(&made.own, &own) && Arc::ptr_eq(&made.directory, &directory)));
        if cached.is_none() && directory.is_plain() {
            return own;
        }
        let made = || Made { product: Arc::new(make(&own, &directory)), own, directory };
        cached.get_or_insert_with(made).product.clone()
    }
}
