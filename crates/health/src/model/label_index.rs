use std::collections::HashMap;

use super::Labels;

/// Finds what a selector may match without a look at everything, which would be quadratic in a large namespace.
pub struct LabelIndex<T>(HashMap<(String, String), Vec<T>>);

impl<T> Default for LabelIndex<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone + PartialEq> LabelIndex<T> {
    pub fn insert(&mut self, labels: &Labels, item: &T) {
        for (key, value) in labels {
            let items = self.0.entry((key.clone(), value.clone())).or_default();
            if items.last() != Some(item) {
                items.push(item.clone());
            }
        }
    }

    /// Those that have the rarest label of `selector`, in the order of their insertion. They may lack its other labels.
    pub fn candidates(&self, selector: &Labels) -> &[T] {
        let with_label =
            |(key, value): (&String, &String)| self.0.get(&(key.clone(), value.clone())).map_or(&[][..], Vec::as_slice);
        selector.iter().map(with_label).min_by_key(|items| items.len()).unwrap_or_default()
    }
}
