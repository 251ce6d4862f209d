//! The order of the steps.

use ashore_report::{Finding, text};

use crate::stack::{Entry, Stack};

impl Stack {
    /// Puts each step after those that it names, and otherwise leaves the file's order.
    pub(crate) fn order_by_needs(&mut self) -> Result<(), Box<Finding>> {
        let mut order = Vec::new();
        (0..self.entries.len()).try_for_each(|index| self.place(index, &mut Vec::new(), &mut order))?;
        let mut entries: Vec<_> = std::mem::take(&mut self.entries).into_iter().map(Some).collect();
        self.entries = order.into_iter().filter_map(|index| entries[index].take()).collect();
        Ok(())
    }

    fn place(&self, index: usize, path: &mut Vec<usize>, order: &mut Vec<usize>) -> Result<(), Box<Finding>> {
        let (entry, field) = (&self.entries[index], self.entries[index].place.clone().key("needs"));
        if order.contains(&index) {
            return Ok(());
        } else if let Some(start) = path.iter().position(|earlier| *earlier == index) {
            let names: Vec<_> =
                path[start..].iter().chain([&index]).map(|index| self.entries[*index].name.as_str()).collect();
            return Err(self.fault(&field, format!("step {}", names.join(" needs ")), "break the cycle"));
        }
        path.push(index);
        for need in entry.step.needs.iter().flatten() {
            let names = || self.entries.iter().map(|other| other.name.as_str());
            if !names().any(|name| name == need) {
                let fix = format!("its steps are {}{}", text::list(names()), text::did_you_mean(need, names()));
                return Err(self.fault(
                    &field,
                    format!("step {} needs {need}, which the stack does not have", entry.name),
                    fix,
                ));
            }
            names()
                .zip(0..)
                .filter(|(name, _)| name == need)
                .try_for_each(|(_, other)| self.place(other, path, order))?;
        }
        path.pop();
        order.push(index);
        Ok(())
    }

    /// The positions of the steps that the one at `index` waits for. One that reads a result also waits for
    /// every earlier step that saves one, since a template may read more than the first that is found.
    pub(crate) fn needs(&self, index: usize, is_deferred: bool) -> Option<Vec<usize>> {
        let entry = self.entries.get(index)?;
        let named = entry.step.needs.as_ref()?;
        let conditions = ["failed_when", "changed_when"].into_iter().filter_map(|key| entry.expression(key));
        let read: Vec<_> = conditions.flat_map(|expression| expression.variables()).collect();
        let is_needed = |other: &Entry| {
            named.contains(&other.name)
                || other.step.save.as_ref().is_some_and(|save| is_deferred || read.contains(save))
        };
        Some(
            self.entries[..index]
                .iter()
                .zip(0..)
                .filter(|(other, _)| is_needed(other))
                .map(|(_, position)| position)
                .collect(),
        )
    }
}
