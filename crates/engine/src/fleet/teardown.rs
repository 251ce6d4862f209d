//! `rollback` and `delete` for a fleet: every target checked, and then the last wave first.

use std::collections::HashSet;

use ashore_report::{Code, Failure, Stage, TargetState, text};

use super::{Fleet, FleetTarget, member::Member, newest_change::NewestChange};
use crate::{delete::Deletion, rollback::RollbackRequest, schedule};

impl<M: Member> Fleet<M> {
    /// Takes back the newest change. A target that it never reached stays as it is, and does not go one further back.
    /// After a rollback it changes nothing, unless it is told to go `further`.
    pub async fn rollback(&self, request: &RollbackRequest) -> Result<(), Failure> {
        let is_preview = request.is_preview;
        let standings = self.check_all(async |member| member.standing().await).await?;
        let change =
            NewestChange::among(standings.iter().flatten().map(|standing| (standing, false))).map(|it| it.change);
        let taken_back = || standings.iter().flatten().filter_map(|standing| standing.taken_back);
        let is_half_done = taken_back().any(|left| Some(left) == change);
        if !request.goes_further && !is_half_done && taken_back().any(|left| Some(left) > change) {
            let command = format!("ashore rollback --further{}", request.flags);
            self.reporter
                .note(format!("the fleet's last change has been rolled back already; to go further: {command}"));
            return self.read(async |_| Ok(())).await.1;
        }
        let holders: Vec<_> =
            standings.iter().map(|own| own.as_ref().filter(|own| Some(own.change) == change)).collect();
        let Some(change) = change.filter(|_| holders.iter().flatten().any(|standing| standing.has_a_way_back)) else {
            let cause = "no target has a healthy revision from before the fleet's last change";
            return Err(Failure::new(
                Code::NotFound,
                cause,
                "see ashore history; to roll back one target, pass --target",
            ));
        };
        let spared: Vec<_> = self.members().zip(&holders).filter(|(_, holder)| holder.is_none()).collect();
        if !spared.is_empty() {
            let names = text::list(spared.iter().map(|((member, _), _)| member.name()));
            self.reporter.note(format!("left alone, since the last change did not reach there: {names}"));
        }
        let going: HashSet<_> = self
            .members()
            .zip(&holders)
            .filter(|(_, holder)| holder.is_some())
            .map(|((member, _), _)| member.name())
            .collect();
        let preview = async |member: &M| {
            if going.contains(member.name()) { member.undo(change, true).await.map(drop) } else { Ok(()) }
        };
        if is_preview {
            return self.read(preview).await.1;
        }
        let unseen = async |member: &M| {
            member.reporter().set_quiet(true);
            let result = preview(member).await;
            member.reporter().forget_plan();
            member.reporter().set_quiet(false);
            result
        };
        self.check_all(unseen).await?;
        self.reporter.stage(Stage::Writing);
        let undo = async |member: &M| member.undo(change, false).await.map(drop);
        self.in_reverse(|member| going.contains(member.name()), TargetState::RollingBack, undo).await
    }

    /// It asks once for all.
    pub async fn delete(&self, deletion: Deletion) -> Result<(), Failure> {
        if deletion.is_preview {
            return self.read(async |member| member.delete(deletion).await).await.1;
        }
        let doomed = self.check_all(async |member| member.would_delete(deletion).await).await?;
        let mut alike = Vec::<(&String, Vec<&str>)>::new();
        for (what, (member, _)) in
            doomed.iter().zip(self.members()).filter_map(|(what, own)| Some((what.as_ref()?, own)))
        {
            match alike.iter_mut().find(|(known, _)| *known == what) {
                Some((_, names)) => names.push(member.name()),
                None => alike.push((what, vec![member.name()])),
            }
        }
        if !alike.is_empty() && !self.options.yes {
            let parts: Vec<_> = alike.iter().map(|(what, names)| format!("on {}, {what}", text::list(names))).collect();
            self.options.confirm(&self.stop, &format!("delete {}", parts.join("; ")), "--yes").await?;
        }
        self.reporter.stage(Stage::Deleting);
        self.in_reverse(|_| true, TargetState::Deleting, async |member| member.delete(deletion).await).await
    }

    async fn in_reverse(
        &self,
        is_chosen: impl Fn(&M) -> bool,
        state: TargetState,
        work: impl AsyncFn(&M) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        for (wave, mut targets) in self.by_wave(&vec![(); self.targets.len()]).into_iter().rev() {
            targets.reverse();
            let run = async |(target, ()): &(&FleetTarget<M>, &())| {
                self.stop.check()?;
                if !is_chosen(&target.member) {
                    return self.finish_target(target, Ok(()), TargetState::Done);
                }
                self.enter(target, state);
                self.finish_target(target, work(&target.member).await, TargetState::Done)
            };
            schedule::side_by_side(&targets, wave.parallel, run).await.inspect_err(|_| self.offer_to_skip())?;
        }
        Ok(())
    }
}
