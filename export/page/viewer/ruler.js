// Above the lanes: the whole recording in small, and the time axis.

/** @import {Lanes} from "viewer/lanes.js" */
/** @import {Palette} from "viewer/palette.js" */
import { freshCanvas } from "viewer/dom.js";
import { offset } from "viewer/format.js";
import { RUNNING } from "viewer/recording.js";
import { Scale } from "viewer/scale.js";
import { columnsOf } from "viewer/track.js";

const OVERVIEW_HEIGHT = 20;
const RULER_HEIGHT = 18;
const COLUMN = 2;

/**
 * How busy everything was, or without switches how much was sampled, and where records were lost.
 * @param {HTMLCanvasElement} canvas @param {Lanes} lanes @param {number} event
 * @param {number} width @param {Palette} palette
 */
export function drawOverview(canvas, lanes, event, width, palette) {
  const { extent, results } = lanes.schedule.recording;
  const context = freshCanvas(canvas, width, OVERVIEW_HEIGHT);
  const scale = new Scale(extent, width);
  const groups = lanes.top.filter((lane) => lane.slots.length);
  const switched = groups.every((lane) => lanes.hasSwitches(lane));
  const tracks = groups.flatMap((lane) =>
    switched ? lanes.tracks(lane, RUNNING) : lanes.samples(lane, event),
  );
  const columns = columnsOf(tracks, scale.from, scale.pixel * COLUMN, Math.ceil(width / COLUMN));
  const most = columns.reduce((a, b) => Math.max(a, b), 1);
  context.fillStyle = palette.running.css;
  columns.forEach((amount, i) => {
    const size = ((OVERVIEW_HEIGHT - 3) * amount) / most;
    context.fillRect(i * COLUMN, OVERVIEW_HEIGHT - size, COLUMN, size);
  });
  context.fillStyle = palette.lost.css;
  for (const gap of results.flatMap((result) => result.gaps))
    context.fillRect(scale.x(gap.start), 0, Math.max(3, scale.x(gap.end) - scale.x(gap.start)), 4);
}

/** @param {HTMLCanvasElement} canvas @param {Scale} scale @param {Palette} palette */
export function drawRuler(canvas, scale, palette) {
  const context = freshCanvas(canvas, scale.width, RULER_HEIGHT);
  for (const tick of scale.ticks()) {
    const x = Math.round(scale.x(tick));
    context.fillStyle = palette.line.css;
    context.fillRect(x, 4, 1, RULER_HEIGHT);
    context.fillStyle = palette.faint.css;
    const label = offset(tick, scale.tick);
    if (x + 5 + context.measureText(label).width < scale.width)
      context.fillText(label, x + 5, RULER_HEIGHT / 2 + 1);
  }
}
