const colours = ["#888888", "#1f6feb", "#d1242f"];
const [width, height, left, right, top, bottom] = [640, 340, 70, 90, 20, 50];

/** An SVG of each server's rate against the number of Policies, which is on a logarithmic scale. */
export function plot(policies: number[], series: { name: string; rates: number[] }[]): string {
  const step = 10 ** Math.floor(Math.log10(Math.max(...series.flatMap(({ rates }) => rates)))) / 2;
  const most = Math.ceil(Math.max(...series.flatMap(({ rates }) => rates)) / step) * step;
  const x = (count: number) =>
    Math.round(left + (Math.log(count) / Math.log(policies.at(-1)!)) * (width - left - right));
  const y = (rate: number) => Math.round(height - bottom - (rate / most) * (height - top - bottom));
  const text = (atX: number, atY: number, anchor: string, content: unknown, more = "") =>
    `<text x="${atX}" y="${atY}" text-anchor="${anchor}" ${more}>${String(content)}</text>`;
  const grid = [0, 1, 2, 3, 4, 5].map((fifth) => (most * fifth) / 5);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${width}" height="${height}" fill="white"/>`,
    ...grid.map(
      (rate) =>
        `<path d="M${left} ${y(rate)}H${width - right}" stroke="#e4e4e4"/>${text(left - 8, y(rate) + 4, "end", rate)}`,
    ),
    ...policies.map((count) => text(x(count), height - bottom + 18, "middle", count)),
    text((left + width - right) / 2, height - 10, "middle", "Policies, of five patterns each"),
    text(-(height - bottom + top) / 2, 16, "middle", "Configuration verdicts a second", 'transform="rotate(-90)"'),
    ...series.flatMap(({ name, rates }, index) => [
      `<polyline fill="none" stroke="${colours[index]}" stroke-width="2" points="${rates.map((rate, at) => `${x(policies[at]!)},${y(rate)}`).join(" ")}"/>`,
      ...rates.map((rate, at) => `<circle cx="${x(policies[at]!)}" cy="${y(rate)}" r="3" fill="${colours[index]}"/>`),
      text(width - right + 8, y(rates.at(-1)!) + (index === 0 ? -2 : 10), "start", name, `fill="${colours[index]}"`),
    ]),
    "</svg>\n",
  ].join("\n");
}
