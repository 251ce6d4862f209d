//! The targets and the waves of an environment, checked.

use std::{collections::HashMap, num::NonZeroUsize, rc::Rc, time::Duration};

use ashore_deploy::AppId;
use ashore_report::{Failure, FieldPath, Finding, text};
use serde_json::Value;

use crate::{
    Stack,
    file::{self, State, Text},
    stack::{Entry, Read},
};

const PARALLEL: usize = 10;
const GATE_EVERY: Duration = Duration::from_secs(30);
const GATE_AT_MOST_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Layout {
    pub waves: Vec<Rc<Wave>>,
    /// In the order of their waves.
    pub targets: Vec<WaveTarget>,
}

pub(crate) struct Wave {
    pub order: ashore_engine::Wave,
    pub bake: Duration,
    pub gate: Vec<Entry>,
    pub every: Duration,
}

pub(crate) struct WaveTarget {
    pub name: String,
    /// The position of its wave.
    pub wave: usize,
    pub own: file::Target,
}

impl Layout {
    /// `None` for an environment that has no targets.
    pub fn of(Read { stack, environment, raw }: &Read) -> Result<Option<Self>, Box<Finding>> {
        let at = |key: &str| stack.environment_place().key(key);
        let Some(all) = &environment.targets else {
            let stray = ["waves", "parallel"].into_iter().find(|key| !raw[key].is_null());
            let refuse =
                |key| stack.fault(&at(key), format!("the environment has {key} and no targets"), "add targets");
            return stray.map(refuse).map_or(Ok(None), Err);
        };
        if all.is_empty() {
            return Err(stack.fault(
                &at("targets"),
                "the environment's targets are empty",
                "add one, or leave the key out",
            ));
        }
        for (name, target) in all {
            stack.check_target(name, target, &at("targets").key(name))?;
        }
        let one_by_one = || {
            let order: HashMap<_, _> = stack.origin.keys_of(&at("targets")).into_iter().zip(0..).collect();
            let mut names: Vec<_> = all.keys().collect();
            names.sort_by_key(|name| order.get(*name).copied().unwrap_or(usize::MAX));
            names.into_iter().map(|name| file::Wave { targets: vec![name.clone()], ..Default::default() }).collect()
        };
        let (mut layout, mut waiting) = (Self { waves: Vec::new(), targets: Vec::new() }, all.clone());
        for (wave, position) in environment.waves.clone().unwrap_or_else(one_by_one).into_iter().zip(0..) {
            let place = at("waves").index(position);
            let refuse = |problem: String, fix: String| Err(stack.fault(&place.clone().key("targets"), problem, fix));
            for name in &wave.targets {
                let names = || all.keys().map(String::as_str);
                match waiting.remove(name) {
                    Some(own) => layout.targets.push(WaveTarget { name: name.clone(), wave: position, own }),
                    None if all.contains_key(name) => {
                        return refuse(format!("target {name} is in the waves twice"), "name it once".into());
                    }
                    None => {
                        let fix =
                            format!("its targets are {}{}", text::list(names()), text::did_you_mean(name, names()));
                        return refuse(format!("the environment has no target {name}"), fix);
                    }
                }
            }
            if wave.targets.is_empty() {
                return refuse(format!("wave {} has no targets", position + 1), "name one, or remove the wave".into());
            }
            let wave = stack.wave(wave, position, environment.parallel, &raw["waves"][position], &place)?;
            if layout.waves.iter().any(|earlier| earlier.order.name == wave.order.name) {
                return Err(stack.fault(&place, format!("two waves are called {}", wave.order.name), "rename one"));
            }
            layout.waves.push(wave.into());
        }
        if !waiting.is_empty() {
            let cause = format!("no wave has {}, which would never be deployed", text::list(waiting.keys()));
            return Err(stack.fault(&at("waves"), cause, "put every target in a wave"));
        }
        Ok(Some(layout))
    }

    pub fn find(&self, name: &str) -> Result<&WaveTarget, Failure> {
        let names = || self.targets.iter().map(|target| target.name.as_str());
        self.targets.iter().find(|target| target.name == name).ok_or_else(|| {
            let fix = format!("its targets are {}{}", text::list(names()), text::did_you_mean(name, names()));
            Failure::usage(format!("the environment has no target {name}"), fix)
        })
    }

    /// The position of the wave with this name, or else this number.
    pub fn wave_called(&self, word: &str) -> Result<usize, Failure> {
        let names = || self.waves.iter().map(|wave| wave.order.name.as_str());
        let by_number = word.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        names().position(|name| name == word).or(by_number.filter(|index| *index < self.waves.len())).ok_or_else(|| {
            let fix = format!("its waves are {}{}", text::list(names()), text::did_you_mean(word, names()));
            Failure::usage(format!("the environment has no wave {word}"), fix)
        })
    }
}

/// Such a name can be typed after a flag as it is.
fn is_a_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

const NAMING: &str = "use letters, digits, and after the first also - _ and .";

impl Stack {
    fn check_target(&self, name: &str, target: &file::Target, place: &FieldPath) -> Result<(), Box<Finding>> {
        if !is_a_name(name) {
            return Err(self.fault(place, format!("{name:?} cannot be the name of a target"), NAMING));
        }
        let Some(Err(fix)) = target.namespace.as_deref().map(AppId::check_name) else { return Ok(()) };
        Err(self.fault(&place.clone().key("namespace"), format!("the namespace of target {name} cannot be used"), fix))
    }

    fn wave(
        &self,
        wave: file::Wave,
        position: usize,
        parallel: Option<NonZeroUsize>,
        raw: &Value,
        place: &FieldPath,
    ) -> Result<Wave, Box<Finding>> {
        let name = wave.name.unwrap_or_else(|| (position + 1).to_string());
        if !is_a_name(&name) {
            return Err(self.fault(
                &place.clone().key("name"),
                format!("{name:?} cannot be the name of a wave"),
                NAMING,
            ));
        }
        let duration = |key: &str, written: Option<Text>| {
            let cannot = |fix| self.fault(&place.clone().key(key), format!("{key} of wave {name} cannot be used"), fix);
            written.map(|written| text::parse_duration(&written.to_string()).map_err(cannot)).transpose()
        };
        let bake = duration("bake", wave.bake)?.unwrap_or_default();
        let every = duration("every", wave.every)?.unwrap_or(GATE_EVERY.min(bake / 4)).max(GATE_AT_MOST_EVERY);
        let gate = Entry::all(wave.gate, &raw["gate"], &place.clone().key("gate"));
        gate.iter().for_each(|entry| self.note_reads(entry));
        for Entry { name: step, place, raw, step: own } in &gate {
            let deploys =
                ["manifest", "kustomize", "helm", "helmfile", "compose"].iter().any(|key| !raw[key].is_null());
            if own.state != State::Fetched && (deploys || own.labels.is_some() || own.state == State::Absent) {
                let fix =
                    "a gate only checks, with metric, probe, run, resource or wait_for; move it to the stack's steps";
                return Err(self.fault(place, format!("step {step} of the gate of wave {name} would write"), fix));
            }
        }
        let order = ashore_engine::Wave {
            name,
            parallel: wave.parallel.or(parallel).map_or(PARALLEL, NonZeroUsize::get),
            bakes: !bake.is_zero() || !gate.is_empty(),
            confirm: wave.confirm,
        };
        Ok(Wave { order, bake, gate, every })
    }
}
