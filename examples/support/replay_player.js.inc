R"script(
// Decodes the frames and ties the controls to the renderer.
const element = (id) => document.getElementById(id);
const canvas = element("picture"), scrub = element("scrub"), rate = element("rate");
const shots = recording.frames, start = shots[0].time, duration = shots.at(-1).time - start;

function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

// Five numbers a sphere: centre, radius and speed, which is -1 for a marked one.
function decode(shot) {
  const packed = new DataView(bytesOf(shot.spheres)), size = shot.mixed ? 9 : 7;
  const strays = new Float32Array(bytesOf(shot.strays));
  const count = packed.byteLength / size + strays.length / 6, spheres = new Float64Array(5 * count);
  const share = (at) => packed.getUint16(at, true) / 65535;
  let n = 0;
  for (let at = 0; at < packed.byteLength; at += size) {
    for (let k = 0; k < 3; ++k) spheres[n++] = shot.low[k] + shot.size[k] * share(at + 2 * k);
    spheres[n++] = shot.radius * (shot.mixed ? share(at + 7) : 1);
    const speed = packed.getUint8(at + 6);
    spheres[n++] = speed === 255 ? -1 : shot.speed * (speed / 254) ** 2;
  }
  for (let at = 0; at < strays.length; at += 6, n += 5) spheres.set(strays.subarray(at, at + 5), n);
  return {shot, spheres, count, solids: new Float32Array(bytesOf(shot.solids)),
          lines: new Float32Array(bytesOf(shot.lines))};
}

const homeView = () => ({
  azimuth: (recording.azimuth * Math.PI) / 180,
  elevation: (recording.elevation * Math.PI) / 180,
  target: recording.low.map((low, i) => (low + recording.high[i]) / 2),
  zoom: 1,
});
let view = homeView(), frame = decode(shots[0]), renderer, refinement;
let playing = false, clock = start, lastTick, animation;

function axesOf({azimuth, elevation}) {
  const [c, s] = [Math.cos(azimuth), Math.sin(azimuth)];
  const [level, rise] = [Math.cos(elevation), Math.sin(elevation)];
  return [[c, s, 0], [rise * s, -rise * c, -level], [level * s, -level * c, rise]];
}

// CSS pixels a metre. At a zoom of 1 the whole recording fits the first view.
function scaleOf() {
  const size = recording.high.map((high, i) => high - recording.low[i]);
  const [wide, tall] = axesOf(homeView()).map((axis) => dot(axis.map(Math.abs), size) || 1e-9);
  return 0.92 * view.zoom * Math.min(canvas.clientWidth / wide, canvas.clientHeight / tall);
}

// Coarse while things move, and with several samples a pixel once they rest.
function draw(fine = false) {
  const shot = shots[scrub.value], area = canvas.clientWidth * canvas.clientHeight;
  if (frame.shot !== shot) frame = decode(shot);
  element("time").value = `${shot.time.toFixed(3)} s`;
  element("count").textContent = `${frame.count + frame.solids.length / 18} bodies, ` +
                                 `frame ${Number(scrub.value) + 1} of ${shots.length}`;
  if (!area) return;
  const density = Math.min(fine ? 2 : devicePixelRatio, Math.sqrt((fine ? 9e6 : 1.2e6) / area));
  const width = Math.ceil(canvas.clientWidth * density);
  const height = Math.ceil(canvas.clientHeight * density);
  if (renderer?.width !== width || renderer.height !== height) {
    renderer = new Renderer(width, height);
    Object.assign(canvas, {width, height});
  }
  const camera = {axes: axesOf(view), target: view.target, scale: scaleOf() * density,
                  cut: element("cut").checked};
  canvas.getContext("2d").putImageData(renderer.draw(frame, camera, Math.ceil(density)), 0, 0);
  clearTimeout(refinement);
  if (!fine && !playing) refinement = setTimeout(() => draw(true), 250);
}

function tick(now) {
  clock += (Math.min(now - (lastTick ?? now), 250) / 1000) * rate.value;
  lastTick = now;
  if (clock > start + duration * (1 + 1 / shots.length)) clock = start;
  const index = shots.findLastIndex((shot) => shot.time <= clock);
  if (index !== Number(scrub.value)) {
    scrub.value = index;
    draw();
  }
  animation = requestAnimationFrame(tick);
}

function play(on) {
  playing = on;
  element("play").textContent = on ? "Pause" : "Play";
  clock = shots[scrub.value].time;
  lastTick = undefined;
  cancelAnimationFrame(animation);
  if (on) animation = requestAnimationFrame(tick);
  draw();
}

function zoom(factor) {
  view.zoom = Math.min(200, Math.max(0.05, view.zoom * factor));
  draw();
}

const pointers = new Map();
canvas.onpointerdown = (event) => {
  pointers.set(event.pointerId, event);
  if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
};
canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onpointermove = (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  pointers.set(event.pointerId, event);
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  if (other) {
    const apart = (p) => Math.hypot(p.clientX - other.clientX, p.clientY - other.clientY) || 1;
    return zoom(apart(event) / apart(before));
  }
  const dx = event.clientX - before.clientX, dy = event.clientY - before.clientY;
  if (event.shiftKey || event.buttons > 1) {
    const [right, down] = axesOf(view);
    view.target = view.target.map((x, i) => x - (dx * right[i] + dy * down[i]) / scaleOf());
  } else {
    view.azimuth -= dx / 150;
    view.elevation = Math.min(Math.PI / 2, Math.max(-Math.PI / 2, view.elevation + dy / 150));
  }
  draw();
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode ? 20 : 600)));
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.ondblclick = () => {
  view = homeView();
  draw();
};
window.onresize = element("cut").onchange = () => draw();
element("play").onclick = () => play(!playing);
scrub.oninput = () => play(false);
window.onkeydown = (event) => {
  const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (step && event.target !== rate) {
    scrub.value = Number(scrub.value) + step;
    play(false);
  } else if (event.key === " " && [document.body, scrub].includes(event.target)) {
    play(!playing);
  } else {
    return;
  }
  event.preventDefault();
};

// Real time, unless that is over in a blink or takes minutes.
const usualRate = duration > 0 && (duration < 1 || duration > 60)
                    ? 10 ** Math.round(Math.log10(duration / 10)) : 1;
for (const factor of [0.05, 0.25, 0.5, 1, 2, 4]) {
  const value = Number((factor * usualRate).toPrecision(2));
  rate.add(new Option(`${value}×`, value, false, factor === 1));
}
document.title = element("title").textContent = recording.title;
element("scale").style.background =
  `linear-gradient(to right, ${recording.colours.map((c) => `rgb(${channels(c)})`)})`;
element("ticks").innerHTML = [0, 0.5, 1].map((share) =>
  `<span>${share < 1 ? "" : "≥ "}${Number((share * recording.topSpeed).toPrecision(2))}</span>`
).join("");
scrub.max = shots.length - 1;
play(duration > 0 && !matchMedia("(prefers-reduced-motion: reduce)").matches);
)script"
