R"script(
// An orthographic depth-buffer renderer. It needs no WebGL, so it draws the same everywhere.
// Screen space is in pixels: x to the right, y down and z towards the eye.
"use strict";

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const channels = (colour) => [colour >> 16, (colour >> 8) & 255, colour & 255];

// 255 steps of speed, and then the colour of a marked sphere.
const palette = Array.from({length: 255}, (_, step) => {
  const place = (step / 254.001) * (recording.colours.length - 1), i = Math.floor(place);
  const next = channels(recording.colours[i + 1]);
  return channels(recording.colours[i]).map((c, k) => c + (next[k] - c) * (place - i));
}).concat([channels(recording.marked)]);
const colourOf = (speed) =>
  speed < 0 ? 255 : Math.min(254, Math.round((254 * speed) / recording.topSpeed));

// The light follows the camera, so shading is a table over the normal's x and y.
const STEPS = 128, SIDE = 2 * STEPS + 1, FAR = -1e30;
const diffuse = new Float32Array(SIDE * SIDE), gloss = new Float32Array(SIDE * SIDE);
for (let i = 0; i < SIDE * SIDE; ++i) {
  const x = (i % SIDE) / STEPS - 1, y = Math.floor(i / SIDE) / STEPS - 1;
  const normal = [x, y, Math.sqrt(Math.max(0, 1 - x * x - y * y))];
  diffuse[i] = 0.26 + 0.2 * normal[2] + 0.66 * Math.max(0, dot(normal, [-0.42, -0.58, 0.7]));
  gloss[i] = 110 * Math.max(0, dot(normal, [-0.228, -0.314, 0.921])) ** 48;
}
const facing = (x, y) => ((y * STEPS + STEPS + 0.5) | 0) * SIDE + ((x * STEPS + STEPS + 0.5) | 0);
const rgb = new Float32Array(palette.flat());

class Renderer {
  constructor(width, height) {
    this.width = width;
    this.height = height;
    this.image = new ImageData(width, height);
    this.depth = new Float32Array(width * height);
    // For each pixel: the colour, a bit for a pale octant, a bit for a matt face, then the normal.
    this.surface = new Int32Array(width * height);
  }

  sphere(cx, cy, cz, radius, colour) {
    const {width, depth, surface} = this, r = Math.max(radius, 0.71), inverse = 1 / r;
    const bottom = Math.min(this.height - 1, Math.floor(cy + r)), front = cz + r;
    for (let y = Math.max(0, Math.ceil(cy - r)); y <= bottom; ++y) {
      const dy = y - cy, row = r * r - dy * dy, half = Math.sqrt(row), start = y * width;
      const right = Math.min(width - 1, Math.floor(cx + half));
      for (let x = Math.max(0, Math.ceil(cx - half)); x <= right; ++x) {
        if (depth[start + x] >= front) continue;
        const dx = x - cx, z = cz + Math.sqrt(row - dx * dx);
        if (!(z > depth[start + x])) continue;
        depth[start + x] = z;
        surface[start + x] = colour | (facing(dx * inverse, dy * inverse) << 10);
      }
    }
  }

  // A ray for each pixel, in the coordinates where the solid is the unit ball or cube.
  solid(centre, axes, half, isBox, colour) {
    const {width, depth, surface} = this;
    const extent = (k) => axes.reduce((sum, axis, i) => sum + Math.abs(axis[k]) * half[i], 0);
    const [a, b, c] = axes.map((axis, i) => axis.map((x) => x / half[i]));
    const ray = [a[2] || 1e-20, b[2] || 1e-20, c[2] || 1e-20], p = [0.5, 0.5, 0.5];
    const left = Math.max(0, Math.ceil(centre[0] - extent(0)));
    const right = Math.min(width - 1, centre[0] + extent(0));
    const bottom = Math.min(this.height - 1, centre[1] + extent(1));
    for (let y = Math.max(0, Math.ceil(centre[1] - extent(1))); y <= bottom; ++y) {
      for (let x = left; x <= right; ++x) {
        const dx = x - centre[0], dy = y - centre[1];
        p[0] = a[0] * dx + a[1] * dy;
        p[1] = b[0] * dx + b[1] * dy;
        p[2] = c[0] * dx + c[1] * dy;
        let near = Infinity, far = -Infinity, face = 0;
        if (isBox) {
          for (let i = 0; i < 3; ++i) {
            const middle = -p[i] / ray[i], reach = Math.abs(1 / ray[i]);
            if (middle + reach < near) { near = middle + reach; face = i; }
            far = Math.max(far, middle - reach);
          }
        } else {
          const along = dot(p, ray), squared = dot(ray, ray);
          near = (Math.sqrt(along * along - squared * (dot(p, p) - 1)) - along) / squared;
        }
        if (!(near >= far && centre[2] + near > depth[y * width + x])) continue;
        for (let i = 0; i < 3; ++i) p[i] += near * ray[i];
        const pale = p[0] * p[1] * p[2] > 0 ? 256 : 0, matt = isBox ? 512 : 0;
        for (let i = 0; isBox && i < 3; ++i) if (i !== face) p[i] = 0;
        const nx = p[0] * a[0] + p[1] * b[0] + p[2] * c[0];
        const ny = p[0] * a[1] + p[1] * b[1] + p[2] * c[1];
        const nz = dot(p, ray), length = Math.sqrt(nx * nx + ny * ny + nz * nz);
        depth[y * width + x] = centre[2] + near;
        surface[y * width + x] = colour | pale | matt | (facing(nx / length, ny / length) << 10);
      }
    }
  }

  // A pixel darkens by how far its surroundings, `reach` away, stand in front of it.
  shade(reach) {
    const {width, height, depth, surface} = this, pixels = this.image.data;
    const step = Math.max(1, Math.round(reach)), perDepth = 0.25 / step, down = step * width;
    const hidden = (rise) => (rise <= 0 ? 0 : Math.min(1, rise * perDepth));
    pixels.fill(0);
    for (let y = 0, i = 0; y < height; ++y) {
      for (let x = 0; x < width; ++x, ++i) {
        const z = depth[i];
        if (z < FAR / 2) continue;
        let cover = 0;
        if (x >= step) cover += hidden(depth[i - step] - z);
        if (x + step < width) cover += hidden(depth[i + step] - z);
        if (y >= step) cover += 1.5 * hidden(depth[i - down] - z);
        if (y + step < height) cover += 0.5 * hidden(depth[i + down] - z);
        const code = surface[i], colour = 3 * (code & 255), open = 1 - 0.17 * cover;
        const pale = code & 256 ? 0.55 : 0, light = diffuse[code >> 10] * open;
        const white = (code & 512 ? 0 : gloss[code >> 10] * open) + 240 * pale * light;
        const tint = light * (1 - pale);
        pixels[4 * i] = rgb[colour] * tint + white;
        pixels[4 * i + 1] = rgb[colour + 1] * tint + white;
        pixels[4 * i + 2] = rgb[colour + 2] * tint + white;
        pixels[4 * i + 3] = 255;
      }
    }
  }

  line(from, to, thickness) {
    const {width, height, depth} = this, pixels = this.image.data;
    const along = Math.abs(to[0] - from[0]) > Math.abs(to[1] - from[1]) ? 0 : 1, across = 1 - along;
    const last = Math.min((along ? height : width) - 1, Math.max(from[along], to[along]));
    for (let u = Math.max(0, Math.ceil(Math.min(from[along], to[along]))); u <= last; ++u) {
      const t = (u - from[along]) / (to[along] - from[along] || 1);
      const first = Math.round(from[across] + t * (to[across] - from[across]));
      for (let k = 0; k < thickness; ++k) {
        const v = first + k, i = along ? u * width + v : v * width + u;
        if (v < 0 || v >= (along ? width : height)) continue;
        if (from[2] + t * (to[2] - from[2]) < depth[i]) continue;
        pixels[4 * i] = 176;
        pixels[4 * i + 1] = 188;
        pixels[4 * i + 2] = 206;
        pixels[4 * i + 3] = 255;
      }
    }
  }

  // The camera has unit `axes`, a `target`, a `scale` in pixels a metre, and `cut`.
  draw(frame, {axes, target, scale, cut}, thickness) {
    const turn = (v) => axes.map((axis) => dot(axis, v));
    const [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = axes.map((a) => a.map((x) => x * scale));
    const [ox, oy, oz] = turn(target).map((x, i) => [this.width, this.height, 0][i] / 2 - x * scale);
    const project = (p) => turn(p).map((x, i) => x * scale + [ox, oy, oz][i]);
    const {spheres, count, solids, lines} = frame;

    // From front to back, so that most pixels of a pile fail the first depth test.
    const order = new Float64Array(count), slots = 2 ** 24;
    let shown = 0, radii = 0;
    for (let i = 0; i < count; ++i) {
      const x = spheres[5 * i], y = spheres[5 * i + 1], z = spheres[5 * i + 2];
      radii += spheres[5 * i + 3];
      const beforeCut = (x - target[0]) * xy - (y - target[1]) * xx > 0;
      if (cut && beforeCut && spheres[5 * i + 4] >= 0) continue;
      const behind = Math.round(slots - (zx * x + zy * y + zz * z + oz));
      order[shown++] = Math.min(2 * slots, Math.max(0, behind)) * slots + i;
    }
    this.depth.fill(FAR);
    for (const key of order.subarray(0, shown).sort()) {
      const i = 5 * (key - Math.floor(key / slots) * slots);
      const x = spheres[i], y = spheres[i + 1], z = spheres[i + 2];
      this.sphere(xx * x + xy * y + xz * z + ox, yx * x + yy * y + yz * z + oy,
                  zx * x + zy * y + zz * z + oz, spheres[i + 3] * scale, colourOf(spheres[i + 4]));
    }
    for (let i = 0; i < solids.length; i += 18) {
      const part = (k) => Array.from(solids.subarray(i + 3 * k, i + 3 * k + 3));
      this.solid(project(part(0)), [2, 3, 4].map((k) => turn(part(k))),
                 part(1).map((x) => x * scale), solids[i + 16] > 0, colourOf(solids[i + 15]));
    }
    this.shade(Math.min(10 * thickness, count ? (0.6 * scale * radii) / count : 3 * thickness));
    for (let i = 0; i < lines.length; i += 6) {
      this.line(project(lines.subarray(i, i + 3)), project(lines.subarray(i + 3, i + 6)), thickness);
    }
    return this.image;
  }
}
)script"
