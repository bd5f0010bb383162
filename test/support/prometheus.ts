export interface ServedMetric {
  type: string;
  /** Absent until the metric has a sample. */
  labels?: string[];
}

/** The metrics in scraped text, by name. */
export function metricsIn(text: string): Map<string, ServedMetric> {
  const metrics = new Map<string, ServedMetric>();
  let current: ServedMetric;
  for (const line of text.split("\n")) {
    const [, name, type] = /^# TYPE (\S+) (\S+)/.exec(line) ?? [];
    if (name) metrics.set(name, (current = metrics.get(name) ?? { type: type! }));
    if (!/^\w/.test(line)) continue;
    current!.labels = [...line.matchAll(/(\w+)="/g)]
      .map(([, label]) => label!)
      .filter((label) => label !== "le")
      .sort();
  }
  return metrics;
}

/** The series and labels that a query names. It knows only as much PromQL as the chart uses. */
export function namesIn(query: string) {
  const wordsOf = (text: string) => text.match(/[a-z_]\w*/gi) ?? [];
  const labelLists = /\{[^}]*\}|(?<=\bby )\([^)]*\)/g;
  const code = query.replace(/"[^"]*"|\[[^\]]*\]/g, "");
  return {
    series: wordsOf(code.replace(labelLists, " ").replace(/\w+ by\b|\w+\(/g, " ")),
    labels: wordsOf((code.match(labelLists) ?? []).join()),
  };
}
