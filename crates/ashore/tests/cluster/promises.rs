//! Every promise of the engine, by every source, on the real drivers.

use crate::{
    compose::Project,
    support::{Run, lab::*, promise::run_as_planned},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Manifests,
    Chart,
    Helmfile,
    Compose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Setting {
    Alone,
    Stack,
    Fleet,
}

/// An app of ConfigMaps, or of Compose services, each with a version.
struct App {
    project: Project,
    source: Source,
    setting: Setting,
}

const BASE: &str = "a=v1 b=v1 c=v1";

type Promise = fn(&App);

const PROMISES: [(&str, Promise); 7] = [
    ("--no-prune prunes nothing, and the next run does", no_prune),
    ("most of an app goes only with consent", more_than_half),
    ("nothing is pruned before all is healthy", failed_deploy),
    ("a saved plan does what it says", saved_plan),
    ("a rollback gets back, and a second one changes nothing", rollback),
    ("a dry run of delete says what delete does", delete),
    ("--forget leaves all but the record", forget),
];

fn no_prune(app: &App) {
    app.deploy("a=v1 b=v1", "--no-prune").ok();
    app.has(BASE);
    app.deploy("a=v1 b=v1", "").ok().changed(true);
    app.has("a=v1 b=v1");
    app.deploy("a=v1 b=v1", "").ok().changed(false);
}

fn more_than_half(app: &App) {
    app.write("x=v1");
    app.ashore("plan", "").ok().says("not-confirmed");
    for _ in 0..2 {
        let refused = app.ashore("apply", "--yes").says("delete 3 of");
        assert!(refused.code != Some(0) && app.live().starts_with(BASE), "{refused}");
    }
    app.ashore("apply", "--prune-all").ok();
    app.has("x=v1");
}

fn failed_deploy(app: &App) {
    app.write("a=v1 b=v1 broken=foreign");
    let failed = app.ashore("apply", "");
    assert!(failed.code == Some(1) && app.live().contains("c=v1"), "{failed}");
}

fn saved_plan(app: &App) {
    app.write("a=v1 b=v2 d=v1");
    app.ashore("plan", "--out plan.json").ok().says("deleted");
    app.write(BASE);
    run_as_planned(&format!("apply --plan plan.json {} --json", app.pace()), |line| app.lab().bare(line)).ok();
    app.has("a=v1 b=v2 d=v1");
}

fn rollback(app: &App) {
    app.deploy("a=v1 b=v2 d=v1", "").ok();
    app.of_the_record(&format!("rollback {}", app.pace())).ok().changed(true);
    app.has(BASE);
    app.of_the_record("rollback").ok().changed(false).says("to go further: ashore rollback");
    app.has(BASE);
    app.of_the_record("history").ok().says(r#""rolledBack": true"#);
}

fn delete(app: &App) {
    let shown = app.of_the_record("delete --dry-run").ok().changed(true);
    app.has(BASE);
    let done = app.of_the_record("delete --yes").ok();
    let count = |run: &Run| run.stdout.matches(r#""action": "deleted""#).count();
    assert!(count(&shown) >= 3 && count(&shown) == count(&done), "{shown}\n{done}");
    app.has("");
}

fn forget(app: &App) {
    app.of_the_record("delete --forget").fails(2, "not-confirmed");
    app.of_the_record("delete --forget --yes").ok();
    app.has(BASE);
    app.of_the_record("history").never_says(r#""outcome": "healthy""#);
}

impl App {
    fn new(source: Source, setting: Setting) -> Self {
        let lab = Lab::new();
        lab.chart("");
        lab.write("helmfile.yaml", "releases: [{name: web, chart: ./c}]");
        let step = match source {
            Source::Manifests => "manifest: app.yaml",
            Source::Chart => "helm: {chart: c, release: web}",
            Source::Helmfile => "helmfile: helmfile.yaml",
            Source::Compose => "compose: {files: [compose.yaml], project: $NS}",
        };
        let place = if setting == Setting::Fleet { "{targets: {one: {namespace: $NS}}}" } else { "{namespace: $NS}" };
        lab.write("stack.yaml", &format!("name: $NS\nenvironments: {{prod: {place}}}\nsteps: [{{name: app, {step}}}]"));
        Self { project: Project::in_lab(lab), source, setting }
    }

    fn lab(&self) -> &Lab {
        &self.project.0
    }

    fn pace(&self) -> &str {
        if self.source == Source::Compose { "--drain 0 --settle 1s" } else { "" }
    }

    fn write(&self, things: &str) {
        let things = things.split(' ').map(|thing| thing.split_once('=').unwrap());
        if self.source == Source::Compose {
            let service =
                |(name, tag)| format!("  {name}: {{image: '$APP:{tag}', stop_grace_period: 0s, network_mode: none}}\n");
            return self.project.write(&things.map(service).collect::<String>());
        }
        let object = |(name, tag)| if name == "broken" { web(tag) } else { config(name, &format!("version: {tag}")) };
        let text: String = things.map(object).collect();
        self.lab().chart(&text).write("app.yaml", &text);
    }

    #[track_caller]
    fn ashore(&self, verb: &str, flags: &str) -> Run {
        let subject = match (self.setting, self.source) {
            (Setting::Alone, Source::Manifests) => "app.yaml --app web -n $NS",
            (Setting::Alone, Source::Chart) => "c --app web -n $NS",
            (Setting::Alone, Source::Helmfile) => "helmfile.yaml -n $NS",
            (Setting::Alone, Source::Compose) => "compose.yaml --app $NS",
            _ => "stack.yaml --env prod",
        };
        let pace = self.pace();
        run_as_planned(&format!("{verb} {subject} {pace} --json {flags}"), |line| self.lab().bare(line))
    }

    #[track_caller]
    fn deploy(&self, things: &str, flags: &str) -> Run {
        self.write(things);
        self.ashore("apply", flags)
    }

    fn of_the_record(&self, line: &str) -> Run {
        let subject = match (self.setting, self.source) {
            (Setting::Alone, Source::Compose) => "--docker --app $NS",
            (Setting::Alone, _) => "--app web -n $NS",
            _ => "stack.yaml --env prod",
        };
        run_as_planned(&format!("{line} {subject} --json"), |line| self.lab().bare(line))
    }

    fn live(&self) -> String {
        let listed = if self.source == Source::Compose {
            let all =
                self.project.docker("ps --filter label=com.docker.compose.project=$NS --format {{.Names}}={{.Image}}");
            let service =
                |line: &str| format!("{}={}\n", line.split('-').nth(2).unwrap(), line.rsplit(':').next().unwrap());
            all.lines().map(service).collect()
        } else {
            self.lab()
                .kubectl(r#"get configmaps -o jsonpath={range.items[*]}{.metadata.name}={.data.version}{"\n"}{end}"#)
        };
        let mut things: Vec<_> = listed.lines().filter(|line| line.contains("=v")).collect();
        things.sort_unstable();
        things.join(" ")
    }

    #[track_caller]
    fn has(&self, things: &str) {
        assert_eq!(self.live(), things);
    }
}

fn keeps_every_promise(source: Source, setting: Setting) {
    let app = App::new(source, setting);
    for (promise, check) in PROMISES {
        println!("{promise}");
        app.deploy(BASE, "--prune-all").ok();
        check(&app);
    }
}

macro_rules! table {
    ($($(#[$tier:meta])? $name:ident: $source:ident, $setting:ident;)*) => {
        $(#[test] $(#[$tier])? fn $name() { keeps_every_promise(Source::$source, Setting::$setting) })*
    };
}

table! {
    manifests: Manifests, Alone;
    a_chart: Chart, Alone;
    #[ignore = "scripts/test --all"] a_helmfile: Helmfile, Alone;
    a_compose_project: Compose, Alone;
    a_stack_of_manifests: Manifests, Stack;
    a_stack_of_a_chart: Chart, Stack;
    #[ignore = "scripts/test --all"] a_stack_of_a_helmfile: Helmfile, Stack;
    #[ignore = "scripts/test --all"] a_stack_of_a_compose_project: Compose, Stack;
    #[ignore = "scripts/test --all"] a_fleet_of_manifests: Manifests, Fleet;
    a_fleet_of_a_chart: Chart, Fleet;
    #[ignore = "scripts/test --all"] a_fleet_of_a_compose_project: Compose, Fleet;
}
