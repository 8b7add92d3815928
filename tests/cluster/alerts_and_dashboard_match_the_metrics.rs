//! The alerts, the dashboard and the manual name the metrics that the collector and the audit really have.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::*;

const ALERTS: &str = include_str!("../../deploy/chart/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../deploy/chart/monitoring/dashboard.json");
const MANUAL: &str = include_str!("../../docs/monitoring.md");

/// Some metrics appear only with the first sweep.
fn page() -> String {
    world();
    eventually("a sweep", || shared_collector().metric("kube_tether_last_sweep_timestamp_seconds", "") > 0.0);
    let (_, of_collector) = eventually("the gauges", || {
        shared_collector().http("/metrics").filter(|(_, page)| page.contains("kube_tether_owners{"))
    });
    let (_, of_audit) = world().serve("audit --every 1h").http("/metrics").unwrap();
    of_collector + &of_audit
}

#[test]
fn every_series_that_a_query_selects_exists() {
    let page = page();
    let queries = [ALERTS, &DASHBOARD.replace("\\\"", "\"")].concat();
    let selector = Regex::new(r#"(kube_tether_\w+)(?:\{(\w+)=~?"([^"]+)"\})?"#).unwrap();
    assert!(selector.captures_iter(&queries).count() > 20);
    for found in selector.captures_iter(&queries) {
        let name = &found[1];
        assert!(page.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "{name} is not in:\n{page}");
        for value in found.get(3).into_iter().flat_map(|values| values.as_str().split('|')) {
            assert_contains(&page, &[&format!("{name}{{{}=\"{value}\"", &found[2])]);
        }
    }
}

#[test]
fn the_manual_lists_every_metric_and_alert() {
    let all = |pattern, text: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    let served = all(r"# TYPE (\w+)", &page());
    let listed = all(r"`(kube_tether_\w+?)(?:_total)?`", MANUAL);
    assert!(served.len() > 5 && served.is_subset(&listed), "not in the manual: {:?}", served.difference(&listed));
    assert_eq!(all(r"alert: (\w+)", ALERTS), all(r"`(KubeTether\w+)`", MANUAL));
}
