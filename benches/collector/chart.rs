//! Draws a bar chart as SVG, into the folder that `TETHER_BENCH_CHARTS` names, or else under `target`.

use std::path::PathBuf;

const LABELS: f64 = 150.0;
const LONGEST: f64 = 420.0;
const ROW: usize = 30;

pub fn draw(name: &str, title: &str, bars: &[(&str, f64)]) {
    let most = bars.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{}\" font-family=\"sans-serif\" font-size=\"14\" role=\"img\">\n\
         <title>{title}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
         <text x=\"10\" y=\"24\" font-weight=\"bold\">{title}</text>\n",
        46 + bars.len() * ROW
    );
    for (n, (who, value)) in bars.iter().enumerate() {
        let (top, width) = (40 + n * ROW, value / most * LONGEST);
        let (line, end, colour) =
            (top + 16, LABELS + width + 6.0, if *who == "kube-tether" { "#2563eb" } else { "#9ca3af" });
        svg += &format!(
            "<text x=\"10\" y=\"{line}\">{who}</text>\
             <rect x=\"{LABELS}\" y=\"{top}\" width=\"{width:.1}\" height=\"22\" fill=\"{colour}\"/>\
             <text x=\"{end:.1}\" y=\"{line}\">{value:.0}</text>\n"
        );
    }
    let folder = std::env::var_os("TETHER_BENCH_CHARTS").map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    let path = folder.join(format!("{name}.svg"));
    std::fs::write(&path, svg + "</svg>\n").unwrap();
    println!("    chart: {}", path.display());
}
