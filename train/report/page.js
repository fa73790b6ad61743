R"script(
// Draws the report from its data. Users' names only ever become text nodes, never markup.
'use strict';
const run = JSON.parse(document.getElementById('data').textContent);
const detects = run.task === 'detection', scores = run.scores, baseline = run.baseline;

function make(tag, attributes, ...children) {
  const drawn = ['svg', 'g', 'rect', 'line', 'polyline', 'circle', 'text', 'title'].includes(tag);
  const node = drawn ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child != null) node.append(child);
  return node;
}
const percent = x => x == null ? '–' : (100 * x).toFixed(1) + '%';
const brief = x => x == null ? '–' : String(Number(x.toPrecision(3)));
const short = x => x && Math.abs(x) < 0.01 ? x.toExponential(1) : brief(x);
const time_text = seconds => String(Number(seconds.toFixed(2)));
const section = (title, about, ...content) => make('section', {}, make('h2', {}, title), make('p', {}, about), content);
const side_by_side = (...parts) => document.body.append(make('div', {class: 'row'}, parts));
const table = (headings, rows, attributes = {}) => make('table', attributes,
    make('tr', {}, headings.map(heading => make('th', {}, heading))),
    rows.map(row => make('tr', {}, row.map(cell => cell instanceof Node ? cell : make('td', {}, cell)))));
const numbers = new Map(run.classes.map((name, number) => [name, number]));
const colour = label => `hsl(${(numbers.get(label) ?? 0) * 137.5 % 360} 62% 48%)`;

// The points are drawn in blue, `others` in orange, and `baseline` as a dashed level.
function chart(points, x_name, format, baseline, others = []) {
  const xs = [...points, ...others].map(point => point[0]), ys = [...points, ...others].map(point => point[1]);
  const left = Math.min(...xs), right = Math.max(...xs), top = Math.max(...ys, baseline ?? 0) || 1;
  const x = value => 46 + 264 * (value - left) / (right - left || 1), y = value => 130 - 120 * value / top;
  const level = (value, attributes) => make('line', {x1: 46, x2: 310, y1: y(value), y2: y(value), ...attributes});
  return make('svg', {class: 'chart', viewBox: '0 0 320 152', role: 'img'},
      [0, top / 2, top].map(value => [
        level(value, {stroke: '#e8ebf0'}), make('text', {x: 41, y: y(value) + 4, 'text-anchor': 'end'}, format(value))]),
      [[46, 'start', String(left)], [178, 'middle', x_name], [310, 'end', String(right)]].map(
          ([at, anchor, words]) => make('text', {x: at, y: 147, 'text-anchor': anchor}, words)),
      baseline == null ? null : level(baseline, {stroke: '#566173', 'stroke-dasharray': 4}),
      [[points, '#2563c9'], [others, '#d9730d']].map(([curve, ink]) => [
        make('polyline', {points: curve.map(([a, b]) => `${x(a)},${y(b)}`).join(' '), fill: 'none', stroke: ink, 'stroke-width': 2}),
        curve.length > 30 ? null : curve.map(([a, b]) => make('circle', {cx: x(a), cy: y(b), r: 2.5, fill: ink}))]));
}

function headline() {
  const cards = detects ? [['Average mAP', scores.average_map, scores.average_map_interval, baseline?.average_map],
                           ['mAP at tIoU ' + scores.tiou.at(-1), scores.map.at(-1), scores.map_intervals.at(-1), baseline?.map.at(-1)]]
      : [['Top-1', 'top1'], ['Top-5', 'top5'], ['Class-mean top-5 recall', 'mean_top5_recall']].map(
          ([name, key]) => [name, scores[key], scores[key + '_interval'], baseline?.[key]]);
  document.body.append(make('h1', {}, `${run.title}: ${run.name}`), ...run.notes.map(note => make('p', {}, note)));
  side_by_side(cards.map(([name, value, interval, other]) => make('div', {class: 'card'}, name, make('b', {}, percent(value)),
      interval && make('small', {}, `95% interval by ${scores.interval_by}: ${interval.map(percent).join(' to ')}`),
      baseline && make('small', {}, `${baseline.title} baseline: ${percent(other)}`))));
  if (baseline) document.body.append(make('p', {class: 'verdict'}, baseline.verdict));
  if (scores.interval_note) document.body.append(make('p', {}, scores.interval_note));
}

function curves() {
  const by_step = (title, about, points, others) => points.length ? section(title, about, chart(points, 'step', short, null, others)) : null;
  side_by_side(
      by_step('Training loss', run.held_out_loss.length ? run.held_out_note : 'It should fall, then level off.', run.loss, run.held_out_loss),
      run.epochs.length ? section('Score by epoch', run.epoch_score, chart(run.epochs, 'epoch', percent)) : null,
      detects ? section('mAP by overlap', 'A higher tIoU needs better boundaries.', chart(scores.tiou.map((t, i) => [t, scores.map[i]]), 'tIoU', percent)) : null,
      run.sweep?.length ? section('Accuracy against τa', 'Top-1.' + (baseline ? ` The dashed line is the baseline at ${scores.tau_a} s.` : ''), chart(run.sweep, 'seconds before the action', percent, baseline?.top1)) : null,
      by_step('Learning rate', 'As the schedule set it.', run.lr),
      by_step('Norm of the gradient', 'A late rise suggests too high a rate.', run.gradient_norm),
      by_step('Seconds of training', 'With the scoring between epochs.', run.seconds));
}

function commands() {
  document.body.append(section('How it was trained', 'Each command that trained this run.',
      table(['Command', 'Version', 'Commit', 'Device', 'Precision', 'Ranks'], run.commands.map(entry => [
        ['foregrad', entry.arguments].flat().join(' '), entry.version, entry.commit, `${entry.device}: ${entry.hardware}`, entry.precision, entry.ranks]), {class: 'words'})));
}

// Each true segment with what the model said of it: for a detector, the best detection that overlaps it enough.
function verdicts() {
  const overlap = (a, b) => (Math.min(a[1], b[1]) - Math.max(a[0], b[0])) / (Math.max(a[1], b[1]) - Math.min(a[0], b[0]));
  return run.videos.flatMap(video => !detects ? video.found.map(found => [found[4], found[2]]) : video.truth.map(truth => {
    const near = video.found.filter(found => overlap(found, truth) >= scores.threshold_tiou);
    return [truth[2], near.sort((a, b) => b[3] - a[3])[0]?.[2]];
  }));
}

function classes() {
  const counts = new Map();
  for (const [truth, said] of verdicts()) {
    if (!counts.has(truth)) counts.set(truth, new Map());
    counts.get(truth).set(said, (counts.get(truth).get(said) ?? 0) + 1);
  }
  const mean = values => values.reduce((a, b) => a + b) / values.length;
  const total = name => [...counts.get(name).values()].reduce((a, b) => a + b);
  const names = [...counts.keys()].sort((a, b) => total(b) - total(a)), shown = names.slice(0, 20);
  const forecasts = run.videos.flatMap(video => video.baseline ?? []);
  const rate = name => detects ? mean(scores.ap[name]) : (counts.get(name).get(name) ?? 0) / total(name);
  const baseline_rate = name => detects ? mean(baseline.ap[name])
                                        : forecasts.filter(found => found[4] === name && found[2] === name).length / total(name);
  const rates = name => baseline ? [rate(name), baseline_rate(name)] : [rate(name)];
  const cell = (name, count) => make('td', {style: `background: rgb(37 99 201 / ${0.55 * count / total(name)})`}, count ? String(count) : '');
  const confusions = shown.map((name, i) => {
    const row = [...shown, undefined].map(said => counts.get(name).get(said) ?? 0), other = total(name) - row.reduce((a, b) => a + b);
    return [`${i + 1}. ${name}`, ...[...row.slice(0, -1), other, ...(detects ? row.slice(-1) : [])].map(count => cell(name, count))];
  });
  side_by_side(
      section('Classes', detects ? 'Average precision, over all tIoUs.' : 'The share that was predicted first.',
          make('div', {style: 'max-height: 560px; overflow-y: auto'}, table(['Class', 'Segments', detects ? 'AP' : 'Top-1', ...(baseline ? [baseline.title] : [])],
              names.map(name => [name, String(total(name)), ...rates(name).map(percent)])))),
      section('Confusions', 'Each row is the truth, and each column what the model said.' + (names.length > 20 ? ' The 20 commonest classes.' : ''),
          table(['', ...shown.map((name, i) => String(i + 1)), 'other', ...(detects ? ['missed'] : [])], confusions)));
}

function thresholds() {
  const rows = scores.thresholds.filter((row, i) => i % 4 === 1 || row.threshold === run.threshold);
  document.body.append(section('Score threshold', `What is reported from each score up, at tIoU ${scores.threshold_tiou}.`,
      table(['Threshold', 'Precision', 'Recall', 'False alarms an hour', 'Delay (s)'], rows.map(row => [
        row.threshold + (row.threshold === run.threshold ? ' (chosen)' : ''), percent(row.precision), percent(row.recall),
        brief(row.false_alarms_per_hour), brief(row.delay)]))));
}

function neighbours() {
  document.body.append(section('Nearest prototypes', 'The classes that the model takes to be alike.',
      make('div', {style: 'max-height: 560px; overflow-y: auto'}, table(['Class', 'Visual', 'Language'], run.neighbours.map(
          entry => [entry.class, entry.visual.join(', '), entry.language?.join(', ') ?? '–']), {class: 'words'}))));
}

// The classes that the timelines draw for the longest time.
function key() {
  const seconds = new Map();
  for (const [start, end, label] of run.videos.flatMap(video => [...video.truth, ...video.found])) {
    if (end > start) seconds.set(label, (seconds.get(label) ?? 0) + end - start);
  }
  const names = [...seconds.keys()].sort((a, b) => seconds.get(b) - seconds.get(a));
  const shown = names.slice(0, 30).sort((a, b) => numbers.get(a) - numbers.get(b));
  return [shown.map(name => [make('span', {class: 'key'}, make('i', {style: 'background: ' + colour(name)}), name), ' ']),
          names.length > shown.length ? make('small', {}, `and ${names.length - shown.length} more. Point at a bar for its class.`) : null];
}

// Round times, about ten of them, under the part of a video that is in view.
function ticks(start, span) {
  const gap = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find(gap => span / gap <= 10) ?? 3600 * Math.ceil(span / 36000);
  const clock = time => `${Math.floor(time / 60)}:${(time % 60).toFixed(gap < 1 ? 1 : 0).padStart(gap < 1 ? 4 : 2, '0')}`;
  const times = Array.from({length: 11}, (_, i) => (Math.ceil(start / gap) + i) * gap).filter(time => time < start + span);
  return times.map(time => make('span', {style: `left: ${100 * (time - start) / span}%`}, clock(time)));
}

// Lets a timeline zoom and pan, and gives its buttons and its axis. `on_click` gets the time of a click.
function zoomable(line, duration, on_click) {
  const axis = make('div', {class: 'axis'});
  let start = 0, span = duration, drag = null;
  const show = from => {
    start = Math.max(0, Math.min(from, duration - span));
    line.setAttribute('viewBox', `${start} 0 ${span} 44`);
    axis.replaceChildren(...ticks(start, span));
  };
  // The time that lies `share` of the way along stays where it is.
  const zoom = (factor, share) => {
    const time = start + share * span;
    span = Math.min(Math.max(span / factor, 1), duration);
    show(time - share * span);
  };
  const share_at = event => (event.clientX - line.getBoundingClientRect().left) / line.getBoundingClientRect().width;

  line.addEventListener('wheel', event => {
    if (!event.ctrlKey && !event.metaKey) return;  // the wheel alone scrolls the page
    event.preventDefault();
    zoom(2 ** Math.max(-1, Math.min(-event.deltaY / 100, 1)), share_at(event));
  }, {passive: false});
  line.addEventListener('pointerdown', event => {
    drag = {x: event.clientX, share: share_at(event), start, moved: false};
    line.setPointerCapture(event.pointerId);
  });
  line.addEventListener('pointermove', event => {
    if (!drag || event.buttons !== 1) return;
    drag.moved ||= Math.abs(event.clientX - drag.x) > 3;
    if (drag.moved) show(drag.start + (drag.share - share_at(event)) * span);
  });
  line.addEventListener('click', event => {
    if (!drag?.moved) on_click(start + share_at(event) * span);
    drag = null;
  });
  const buttons = [['All', 'Show the whole video', 0], ['−', 'Zoom out', 0.5], ['+', 'Zoom in', 2]].map(([sign, title, factor]) => {
    const button = make('button', {title}, sign);
    button.addEventListener('click', () => zoom(factor, 0.5));
    return button;
  });
  show(0);
  return {buttons, axis};
}

// A list of the classes that have bars. Choosing one hides the other bars, and the videos that have none of it.
function class_choice() {
  const names = [...new Set(run.videos.flatMap(video => [...video.truth, ...video.found].map(bar => bar[2])))].sort();
  const choice = make('select', {'aria-label': 'Class'}, make('option', {}, 'All classes'), names.map(name => make('option', {}, name)));
  choice.addEventListener('change', () => {
    const chosen = names[choice.selectedIndex - 1];
    for (const recording of document.querySelectorAll('.recording')) {
      const bars = [...recording.querySelectorAll('rect')];
      for (const bar of bars) bar.style.display = chosen == null || bar.dataset.label === chosen ? '' : 'none';
      recording.hidden = chosen != null && !bars.some(bar => bar.dataset.label === chosen);
    }
  });
  return choice;
}

function timelines() {
  const player = make('video', {controls: '', muted: '', preload: 'metadata'}), status = make('p', {id: 'status'});
  const cursor = make('line', {y1: 0, y2: 44, stroke: '#000', 'vector-effect': 'non-scaling-stroke', 'stroke-width': 2});
  const has_files = run.videos.some(video => video.file);
  const move_cursor = time => ['x1', 'x2'].forEach(end => cursor.setAttribute(end, time));
  player.addEventListener('timeupdate', () => move_cursor(player.currentTime));
  player.addEventListener('error', () => status.textContent = 'The video has moved, or this browser cannot play its format.');

  const seek = (video, line, time) => {
    line.append(cursor);
    move_cursor(time);
    const at = bars => bars.filter(bar => bar[0] <= time && time <= bar[1]).map(bar => bar[2]).join(', ') || 'nothing';
    status.textContent = `${video.name} at ${time.toFixed(2)} s. Truth: ${at(video.truth)}. Model: ${at(video.found)}.`;
    if (!video.file) return;
    if (player.getAttribute('src') !== video.file) player.src = video.file;
    player.currentTime = time;
  };
  const bars = (list, y) => list.map(([start, end, label, score]) => make('rect',
      {x: start, width: Math.max(end - start, 0), y, height: 18, fill: colour(label), opacity: 0.9, 'data-label': label},
      make('title', {}, `${label}, ${time_text(start)} to ${time_text(end)} s` + (score == null ? '' : `, score ${brief(score)}`))));

  const lines = run.videos.map((video, i) => {
    const line = make('svg', {class: 'timeline', preserveAspectRatio: 'none'}, bars(video.truth, 2), bars(video.found, 24));
    const {buttons, axis} = zoomable(line, video.duration, time => seek(video, line, time));
    if (i === 0) seek(video, line, 0);
    return make('div', {class: 'recording'}, buttons, make('small', {}, `${video.name}, ${time_text(video.duration)} s`), line, axis);
  });
  document.body.append(section('Timelines',
      `The truth is above, and below it ${detects ? 'the detections from the chosen threshold up' : 'what was predicted for each action'}. ` +
          'Zoom with the buttons, or with Ctrl and the wheel, and drag to pan. ' +
          (has_files ? 'Click to see that moment.' : 'To see a video on a click, write the report with --videos DIR.'),
      make('div', {id: 'player', class: 'row'}, has_files ? player : null, make('div', {style: 'flex: 1 1 300px'}, key(), status, class_choice())), lines));
}

headline();
curves();
classes();
if (detects) thresholds();
if (run.neighbours) neighbours();
if (Array.isArray(run.commands)) commands();
timelines();
)script"
