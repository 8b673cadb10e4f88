// Draws each <figure> that holds a plot, as chart.go and timeaxis.go describe it, with uPlot.
// A user's text reaches the page only through textContent and the canvas. Colours and dashes
// are those that style.css gives the keys of the figure's legend.
(() => {
  "use strict";

  const font = "11px system-ui, sans-serif";
  const laneHeight = 34, stripHeight = 14;
  const style = (element, name) => getComputedStyle(element).getPropertyValue(name).trim();
  const theme = name => () => style(document.body, name);
  const ink = key => style(key.firstElementChild, "--ink");

  function element(parent, tag, className, text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
  }

  // Figures are written as results.Unit.Format writes them in the tables.
  const threeDigits = new Intl.NumberFormat("en-US", {maximumSignificantDigits: 3});
  const number = v => Math.abs(v) >= 1000 ? Math.round(v).toLocaleString("en-US") : threeDigits.format(v);

  function format(unit, v) {
    if (v == null) return "–";
    if (v < 0) return "-" + format(unit, -v);
    switch (unit) {
      case "seconds": return v > 0 && v < 0.9995 ? number(v * 1e3) + "ms" : number(v) + "s";
      case "ratio": return (v < 1 && v >= 0.9995 ? +(v * 100).toFixed(3) : number(v * 100)) + "%";
      case "per-second": return number(v) + "/s";
      case "bytes-per-second": return format("bytes", v) + "/s";
      case "bytes": {
        const power = Math.min(Math.floor(Math.log2(Math.max(v, 1)) / 10), 4);
        return number(v / 1024 ** power) + ["B", "KiB", "MiB", "GiB", "TiB"][power];
      }
    }
    return number(v);
  }

  function elapsed(seconds) {
    const ms = Math.round(seconds * 1e3);
    const parts = {h: Math.floor(ms / 3600e3), m: Math.floor(ms / 60e3) % 60, s: ms % 60e3 / 1e3};
    return Object.entries(parts).map(([unit, n]) => n ? n + unit : "").join("") || "0s";
  }

  const needsDates = time => time?.origin && time.end - time.start > 86400;

  function utc(time, at) {
    const text = new Date(time.origin + at * 1e3).toISOString();
    return needsDates(time) ? text.slice(5, 16).replace("T", " ") : text.slice(11, 19);
  }

  const percentile = nines => nines ? "p" + +(100 - 10 ** (2 - nines)).toFixed(Math.ceil(nines) - 1) : "fastest";
  const median = runs => runs.length ? (runs[(runs.length - 1) >> 1] + runs[runs.length >> 1]) / 2 : null;
  const axis = options => ({
    font, stroke: theme("--quiet"), gap: 4, ticks: {show: false}, grid: {stroke: theme("--rule"), width: 1}, ...options,
  });

  // The vertical scale and axis of a chart of lines. A linear one takes in zero, so that a small
  // change does not look large. others are values that no line has, but that must fit.
  function vertical(plot, others = []) {
    const binary = plot.unit.startsWith("bytes"), base = binary ? 2 : 10;
    const y = axis({size: 60, space: 24, values: (u, splits) => splits.map(v => v == null ? v : format(plot.unit, v))});
    y.grid.filter = (u, splits, ...rest) => u.axes[1].filter(u, splits, ...rest);
    if (binary) y.incrs = Array.from({length: 50}, (_, i) => 2 ** i);
    const range = (u, least, most) => {
      const all = [least, most, ...others].filter(v => Number.isFinite(v) && (v > 0 || !plot.log));
      if (!plot.log) return uPlot.rangeNum(Math.min(0, ...all), Math.max(0, ...all) || 1, 0.1, true);
      if (!all.length) return [1, base];
      const power = v => Math.log(v) / Math.log(base);
      const low = Math.floor(power(Math.min(...all)));
      return [base ** low, base ** Math.max(Math.ceil(power(Math.max(...all))), low + 1)];
    };
    return {y, scale: plot.log ? {range, distr: 3, log: base, clamp: (u, v, least) => least} : {range}};
  }

  function line(key, options) {
    const drawn = getComputedStyle(key.querySelector("path"));
    const dash = drawn.strokeDasharray.match(/[\d.]+/g)?.map(n => n * devicePixelRatio);
    return {
      stroke: () => ink(key), width: parseFloat(drawn.strokeWidth), alpha: +drawn.strokeOpacity, dash,
      points: {show: false}, ...options,
    };
  }

  // pairs has a count and a value, as perStep in timeaxis.go writes them.
  function expand(pairs = []) {
    const values = [];
    for (let i = 0; i < pairs.length; i += 2) values.push(...Array(pairs[i]).fill(pairs[i + 1]));
    return values;
  }

  // uPlot's own stepped paths clip a line at its gaps, which would hide a bad second beside one.
  function stepped(u, series) {
    const stroke = new Path2D(), [xs, ys] = [u.data[0], u.data[series]];
    for (let i = 0; i + 1 < xs.length; i++) {
      if (ys[i] == null || xs[i + 1] <= u.scales.x.min || xs[i] >= u.scales.x.max) continue;
      const y = u.valToPos(ys[i], "y", true);
      stroke[ys[i - 1] == null ? "moveTo" : "lineTo"](u.valToPos(xs[i], "x", true), y);
      stroke.lineTo(u.valToPos(xs[i + 1], "x", true), y);
    }
    return {stroke};
  }

  // Fills the steps that have the value. A moment stays visible, however long the run.
  function fill(u, values, wanted, color, alpha, top = u.bbox.top, height = u.bbox.height) {
    const {ctx, bbox} = u, x = i => u.valToPos(u.data[0][i], "x", true);
    ctx.save();
    ctx.clip(box(bbox));
    ctx.beginPath();
    for (let first = values.indexOf(wanted), end; first >= 0; first = values.indexOf(wanted, end)) {
      for (end = first; values[end] === wanted;) end++;
      const width = Math.max(x(end) - x(first), 1.5 * devicePixelRatio);
      ctx.rect(Math.min(x(first), x(values.length) - width), top, width, height);
    }
    ctx.fillStyle = color;
    ctx.globalAlpha = alpha;
    ctx.fill();
    ctx.restore();
  }

  function box({left, top, width, height}) {
    const path = new Path2D();
    path.rect(left, top, width, height);
    return path;
  }

  // Writes each name that has room over the start of its episode.
  function drawFlags(u, flags) {
    const {ctx, bbox} = u, {min, max} = u.scales.x;
    ctx.save();
    ctx.font = font.replace("11", 11 * devicePixelRatio);
    ctx.fillStyle = style(document.body, "--text");
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    let taken = 0;
    for (const flag of flags.filter(f => f.end >= min && f.start <= max).sort((a, b) => a.start - b.start)) {
      const width = ctx.measureText(flag.text).width;
      const left = Math.min(u.valToPos(Math.max(flag.start, min), "x", true), ctx.canvas.width - width);
      if (left < taken) continue;
      ctx.fillText(flag.text, left, bbox.top - 2 * devicePixelRatio);
      taken = left + width + 6 * devicePixelRatio;
    }
    ctx.restore();
  }

  // Each kind of chart gives uPlot's data and options, and read, which says what lies at x:
  // where that is, and a text for each of the figure's values.

  function overTime(plot, keys) {
    const time = plot.time, lines = (time.lines ?? []).map(expand);
    const lanes = (time.lanes ?? []).map(l => expand(l.states));
    const steps = (lines[0] ?? lanes[0]).length, shade = expand(time.shade), failed = expand(time.failed);
    const xs = Array.from({length: steps + 1}, (_, i) => Math.min(time.start + i * time.step, time.end));
    const x = axis({
      size: time.origin ? 34 : 20, space: needsDates(time) ? 88 : 72, lineGap: 1.2,
      incrs: [
        0.01, 0.02, 0.05, 0.1, 0.2, 0.5,
        ...[1, 60].flatMap(unit => [1, 2, 3, 5, 10, 15, 20, 30].map(n => n * unit)),
        ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720, 2160, 8760, 87600].map(hours => 3600 * hours),
      ],
      values: (u, splits) => splits.map(at => elapsed(at) + (time.origin ? "\n" + utc(time, at) : "")),
    });
    const read = at => {
      const i = Math.max(Math.min(Math.floor((at - time.start) / time.step), steps - 1), 0);
      const when = time.step > 1 ? `The worst from ${elapsed(xs[i])} to ${elapsed(xs[i + 1])}` : elapsed(xs[i]);
      return {
        where: when + (time.origin ? `, ${utc(time, xs[i])} UTC` : ""),
        texts: [...lines.map(l => format(plot.unit, l[i])), ...lanes.map(l => keys[l[i]]?.textContent ?? time.blank)],
      };
    };
    const chart = {read, x, span: [time.start, time.end]};
    if (lanes.length) {
      keys.forEach((key, state) => key.hidden = !lanes.some(l => l.includes(state)));
      x.grid.show = false;
      const draw = u => lanes.forEach((states, n) => {
        const top = u.bbox.top + ((n + 1) * laneHeight - stripHeight) * devicePixelRatio;
        const strip = [top, stripHeight * devicePixelRatio];
        fill(u, states.map(() => 0), 0, style(document.body, "--panel"), 1, ...strip);
        keys.forEach((key, state) => fill(u, states, state, ink(key), 1, ...strip));
      });
      return {
        ...chart, draw, data: [xs, xs.map(() => 0)], series: [{paths: () => null, points: {show: false}}],
        height: lanes.length * laneHeight + x.size, top: 0, scale: {range: [0, 1]},
        y: axis({size: 60, splits: () => [], grid: {show: false}}),
      };
    }
    return {
      ...chart, ...vertical(plot), top: time.flags ? 18 : 8,
      data: [xs, ...lines.map(l => [...l, l[steps - 1]])],
      series: lines.map((_, i) => line(keys[i], {paths: stepped, cap: "round"})),
      under: u => {
        for (const depth of [1, 2]) fill(u, shade, depth, style(document.body, "--quiet"), 0.17 * depth);
        fill(u, failed, 0, style(document.body, "--c5"), 0.35);
      },
      draw: u => drawFlags(u, time.flags ?? []),
    };
  }

  function byPercentile(plot, keys) {
    const curves = plot.percentiles, data = uPlot.join(curves.map(c => [c.x, c.y]));
    const nines = Math.max(Math.ceil(data[0].at(-1)), 1);
    return {
      ...vertical(plot), data, height: 220, span: [0, nines],
      series: curves.map((c, i) => line(keys[i], {points: {show: c.x.length < 2}})),
      x: axis({size: 20, space: 60, incrs: [1, 2, 3, 4], values: (u, splits) => splits.map(percentile)}),
      read: at => {
        // The curves have twenty points for each nine.
        const x = Math.round(at * 20) / 20;
        const texts = curves.map(c => format(plot.unit, c.y[c.x.findIndex(n => n >= x - 1e-3)]));
        return {x, where: percentile(x), texts};
      },
    };
  }

  function bySetting(plot, keys, frame) {
    const {setting, labels, runs, unordered} = plot.steps;
    element(frame, "div", "setting", setting);
    // Lines stand a little apart, so that one's dots do not hide another's.
    const place = (n, i) => i + 0.2 * ((n + 0.5) / runs.length - 0.5);
    const label = (u, i, every) => {
      const room = Math.max(Math.floor(every * u.bbox.width / devicePixelRatio / labels.length / 6.5), 4);
      const letters = [...labels[i] ?? ""];
      return letters.length > room ? letters.slice(0, room - 1).join("") + "…" : letters.join("");
    };
    const draw = u => runs.forEach((steps, n) => steps.forEach((values, i) => {
      const ctx = u.ctx, x = u.valToPos(place(n, i), "x", true), ys = values.map(v => u.valToPos(v, "y", true));
      ctx.save();
      ctx.fillStyle = ink(keys[n]);
      ctx.globalAlpha = 0.65;
      ctx.fillRect(x - devicePixelRatio / 2, ys[0], devicePixelRatio, ys.at(-1) - ys[0]);
      for (const y of ys) {
        ctx.beginPath();
        ctx.arc(x, y, 3.5 * devicePixelRatio, 0, 2 * Math.PI);
        ctx.fill();
      }
      if (unordered && ys.length) {
        const y = u.valToPos(median(values), "y", true);
        ctx.globalAlpha = 1;
        ctx.fillRect(x - 8 * devicePixelRatio, y - devicePixelRatio, 16 * devicePixelRatio, 2 * devicePixelRatio);
      }
      ctx.restore();
    }));
    const text = values => {
      const [low, middle, high] = [values[0], median(values), values.at(-1)].map(v => format(plot.unit, v));
      return low === high ? middle : `${middle} (${low} to ${high})`;
    };
    return {
      ...vertical(plot, runs.flat(2)), draw, span: [-0.5, labels.length - 0.5],
      // Mode 2 widens a gap to the line's own next point, past those of the other lines.
      data: uPlot.join(
        runs.map((steps, n) => [steps.map((_, i) => place(n, i)), steps.map(median)]), runs.map(() => [2, 2])),
      series: runs.map((_, n) => line(keys[n], unordered && {paths: () => null})),
      x: axis({
        size: 20, space: 44, incrs: [1, 2, 3, 5, 10, 20, 50, 100, 1000],
        values: (u, splits, index, space, every) => splits.map(i => label(u, i, every)),
      }),
      read: at => {
        const x = Math.max(Math.min(Math.round(at), labels.length - 1), 0);
        return {x, where: `${setting} ${labels[x]}`, texts: runs.map(steps => text(steps[x]))};
      },
    };
  }

  // The bar at the foot of the window says where the pointer is, and offers the way out of a zoom.
  const bar = element(document.body, "div", "bar");
  const where = element(bar, "span", "where"), zoomed = element(bar, "span", "zoomed");
  const reset = Object.assign(element(bar, "button", "", "Reset zoom"), {hidden: true});
  const charts = [];

  function hover(group, at) {
    for (const chart of charts) {
      const seen = at != null && group.includes(chart) ? chart.read(at) : null;
      chart.values.forEach((value, i) => value.textContent = seen?.texts[i] ?? "");
      chart.u.setCursor({left: seen ? chart.u.valToPos(seen.x ?? at, "x") : -10, top: seen ? 0 : -10});
    }
    where.textContent = at == null ? "" : group[0].read(at).where;
  }

  // Without a span, it shows the whole again.
  function zoom(group, span) {
    for (const chart of group) {
      const [min, max] = span ?? chart.span;
      chart.u.setScale("x", {min, max});
    }
    zoomed.textContent = span ? "Zoomed to " + span.map(elapsed).join(" – ") : "";
    reset.hidden = !span;
    hover([], null);
  }

  // uPlot listens only to a mouse. Pointer events take in a finger and a pen too.
  function follow(chart) {
    const over = chart.u.over, leastDrag = 8;
    const group = () => charts.filter(c => c === chart || chart.axis && c.axis === chart.axis);
    const position = e => Math.max(Math.min(e.clientX - over.getBoundingClientRect().left, over.clientWidth), 0);
    const value = left => chart.u.posToVal(left, "x");
    const select = (from, to) => group().forEach(({u}) => u.setSelect({
      left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: u.over.clientHeight,
    }));
    let from = null;
    const release = () => {
      from = null;
      select(0, 0);
    };
    over.addEventListener("pointerdown", e => {
      hover(group(), value(position(e)));
      if (!chart.axis || e.button !== 0) return;
      from = position(e);
      over.setPointerCapture(e.pointerId);
    });
    over.addEventListener("pointermove", e => {
      hover(group(), value(position(e)));
      if (from != null) select(from, position(e));
    });
    over.addEventListener("pointerup", e => {
      if (from != null && Math.abs(position(e) - from) >= leastDrag) {
        // A span is whole steps, and at least one.
        const edges = chart.data[0], step = left => Math.round((value(left) - edges[0]) / chart.step);
        const first = Math.min(step(Math.min(from, position(e))), edges.length - 2);
        const last = Math.min(Math.max(step(Math.max(from, position(e))), first + 1), edges.length - 1);
        zoom(group(), [edges[first], edges[last]]);
      }
      release();
    });
    over.addEventListener("pointercancel", release);
    // The values of a tap stay, so that one can scroll to the other charts.
    over.addEventListener("pointerleave", e => e.pointerType === "mouse" && hover([], null));
    over.addEventListener("dblclick", () => zoom(charts));
  }

  function draw(figure) {
    const plot = JSON.parse(figure.querySelector("script").textContent), time = plot.time;
    const frame = figure.querySelector(".frame"), keys = [...figure.querySelectorAll(".key")];
    figure.classList.add("drawn");
    const chart = (time ? overTime : plot.steps ? bySetting : byPercentile)(plot, keys, frame);
    const ignored = ["mousedown", "mouseup", "click", "dblclick", "mousemove", "mouseenter", "mouseleave"];
    chart.u = new uPlot({
      width: frame.clientWidth, height: chart.height ?? 180, padding: [chart.top ?? 8, needsDates(time) ? 36 : 28, 0, 0],
      legend: {show: false},
      cursor: {y: false, points: {show: false}, bind: Object.fromEntries(ignored.map(name => [name, () => null]))},
      scales: {
        x: {time: false, min: chart.span[0], max: chart.span[1], range: (u, min, max) => [min, max]},
        y: chart.scale,
      },
      axes: [chart.x, chart.y],
      series: [{}, ...chart.series],
      hooks: {drawAxes: chart.under ? [chart.under] : [], draw: chart.draw ? [chart.draw] : []},
    }, chart.data, (u, start) => {
      frame.prepend(u.root);
      start();
    });
    const holders = time?.lanes?.map(lane => {
      const row = element(chart.u.over, "div", "lane");
      element(row, "span", "name", lane.name);
      return row;
    }) ?? keys.slice(0, chart.series.length);
    chart.values = holders.map(holder => element(holder, "span", "value"));
    chart.axis = time && [time.origin, time.start, time.end].join();
    chart.step = time?.step;
    charts.push(chart);
    follow(chart);
    new ResizeObserver(() => {
      if (frame.clientWidth > 0 && frame.clientWidth !== chart.u.width) {
        chart.u.setSize({width: frame.clientWidth, height: chart.u.height});
      }
    }).observe(figure);
  }

  document.querySelectorAll("figure > script").forEach(data => draw(data.parentElement));
  reset.addEventListener("click", () => zoom(charts));
  addEventListener("keydown", e => e.key === "Escape" && zoom(charts));
  addEventListener("pointerdown", e => e.target.closest(".u-over, .bar") || hover([], null));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach(({u}) => u.redraw()));
})();
