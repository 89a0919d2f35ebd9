// A depth-buffered triangle rasteriser. It needs no GPU, so pages work over remote desktops and in print.
"use strict";

const computeDot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const addScaled = (origin, direction, length) => origin.map((value, axis) => value + length * direction[axis]);
const getPoint = (coordinates, index) => [coordinates[3 * index], coordinates[3 * index + 1], coordinates[3 * index + 2]];

function decodeArray(encoded) {
  const types = { float32: Float32Array, uint32: Uint32Array, uint16: Uint16Array, uint8: Uint8Array };
  const text = atob(encoded.data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new types[encoded.type](bytes.buffer);
}

/** Orthographic, so that one scale bar holds for the whole image. `scale` is in pixels per metre. */
class Camera {
  constructor({ azimuth, elevation, target, scale, width, height }) {
    const [ca, sa, ce, se] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    Object.assign(this, { target, scale, width, height });
    this.right = [-sa, ca, 0];
    this.up = [-se * ca, -se * sa, ce];
    this.viewDirection = [ce * ca, ce * sa, se];
  }

  /** Pixels from the left and from the top, and metres towards the viewer. */
  projectPoint(point) {
    const offset = addScaled(point, this.target, -1);
    return [
      this.width / 2 + this.scale * computeDot(offset, this.right),
      this.height / 2 - this.scale * computeDot(offset, this.up),
      computeDot(offset, this.viewDirection),
    ];
  }
}

/** Per-pixel depth, triangle and barycentric weights. Cached between frames, so that new loads only recolour it. */
class Raster {
  constructor(mesh, camera, pixelRatio) {
    Object.assign(this, { mesh, camera, pixelRatio });
    this.width = Math.max(1, Math.round(camera.width * pixelRatio));
    this.height = Math.max(1, Math.round(camera.height * pixelRatio));
    const size = this.width * this.height;
    this.depth = new Float32Array(size).fill(-Infinity);
    this.faceOffset = new Int32Array(size).fill(-1);
    this.weightA = new Float32Array(size);
    this.weightB = new Float32Array(size);
    this.shade = new Uint8Array(size);
    this.canvas = Object.assign(document.createElement("canvas"), { width: this.width, height: this.height });
    this.image = new ImageData(this.width, this.height);
    this.fillTriangles();
    this.computeShading();
  }

  fillTriangles() {
    const { mesh, width, height, depth, faceOffset, weightA, weightB, pixelRatio } = this;
    const screenVertices = new Float64Array(mesh.vertices.length);
    for (let v = 0; v < screenVertices.length / 3; v++) {
      const [x, y, z] = this.camera.projectPoint(getPoint(mesh.vertices, v));
      screenVertices.set([x * pixelRatio - 0.5, y * pixelRatio - 0.5, z], 3 * v);
    }
    for (let f = 0; f < mesh.faces.length; f += 3) {
      const a = 3 * mesh.faces[f], b = 3 * mesh.faces[f + 1], c = 3 * mesh.faces[f + 2];
      const ax = screenVertices[a], ay = screenVertices[a + 1], bx = screenVertices[b], by = screenVertices[b + 1];
      const cx = screenVertices[c], cy = screenVertices[c + 1];
      const area = (ax - cx) * (by - cy) - (bx - cx) * (ay - cy);
      if (area >= 0) continue; // back-face culling
      const left = Math.max(0, Math.ceil(Math.min(ax, bx, cx)));
      const right = Math.min(width - 1, Math.floor(Math.max(ax, bx, cx)));
      const bottom = Math.min(height - 1, Math.floor(Math.max(ay, by, cy)));
      for (let y = Math.max(0, Math.ceil(Math.min(ay, by, cy))); y <= bottom; y++) {
        for (let x = left; x <= right; x++) {
          const u = ((x - cx) * (by - cy) - (bx - cx) * (y - cy)) / area;
          const w = ((ax - cx) * (y - cy) - (x - cx) * (ay - cy)) / area;
          if (u < -1e-6 || w < -1e-6 || u + w > 1 + 1e-6) continue;
          const z = u * screenVertices[a + 2] + w * screenVertices[b + 2] + (1 - u - w) * screenVertices[c + 2];
          const pixel = y * width + x;
          if (z <= depth[pixel]) continue;
          depth[pixel] = z;
          faceOffset[pixel] = f;
          weightA[pixel] = u;
          weightB[pixel] = w;
        }
      }
    }
  }

  /** Low-contrast diffuse shading, so that colours match the legend, with dark sharp edges and silhouettes. */
  computeShading() {
    const { mesh: { faces, normals }, camera, width, faceOffset, depth, shade, weightA, weightB } = this;
    const lightDirection = addScaled(addScaled(camera.viewDirection.map((value) => 0.62 * value), camera.up, 0.66), camera.right, -0.42);
    const vertexBrightness = new Float32Array(normals.length / 3);
    for (let v = 0; v < vertexBrightness.length; v++) vertexBrightness[v] = 215 + 40 * computeDot(getPoint(normals, v), lightDirection);
    const depthThreshold = 14 / (camera.scale * this.pixelRatio);
    const isDiscontinuous = (pixel, other) => {
      if (faceOffset[other] === faceOffset[pixel]) return false;
      if (!(Math.abs(depth[pixel] - depth[other]) < depthThreshold)) return true;
      const m = 3 * faces[faceOffset[pixel]], n = 3 * faces[faceOffset[other]];
      return normals[m] * normals[n] + normals[m + 1] * normals[n + 1] + normals[m + 2] * normals[n + 2] < 0.8;
    };
    for (let pixel = 0; pixel < faceOffset.length; pixel++) {
      const f = faceOffset[pixel];
      if (f < 0) continue;
      const u = weightA[pixel], w = weightB[pixel];
      const isEdge = isDiscontinuous(pixel, pixel + 1) || isDiscontinuous(pixel, pixel + width) ||
        faceOffset[pixel - 1] < 0 || faceOffset[pixel - width] < 0;
      const level = u * vertexBrightness[faces[f]] + w * vertexBrightness[faces[f + 1]] + (1 - u - w) * vertexBrightness[faces[f + 2]];
      shade[pixel] = Math.min(255, isEdge ? 0.42 * level : level);
    }
  }

  /** `levels` holds each vertex's palette index, or NaN for the palette's last, "no data", colour. */
  applyColours(levels, palette) {
    const { mesh: { faces }, faceOffset, weightA, weightB, shade } = this;
    const pixels = this.image.data;
    for (let pixel = 0; pixel < faceOffset.length; pixel++) {
      const f = faceOffset[pixel];
      if (f < 0) continue;
      const u = weightA[pixel], w = weightB[pixel];
      const level = u * levels[faces[f]] + w * levels[faces[f + 1]] + (1 - u - w) * levels[faces[f + 2]];
      const colour = level === level ? 3 * (level | 0) : palette.length - 3;
      for (let k = 0; k < 3; k++) pixels[4 * pixel + k] = (palette[colour + k] * shade[pixel]) >> 8;
      pixels[4 * pixel + 3] = 255;
    }
    this.canvas.getContext("2d", { willReadFrequently: true }).putImageData(this.image, 0, 0);
  }

  /** Whether the structure occludes a projected point. */
  isOccluded([x, y, z]) {
    const column = Math.floor(x * this.pixelRatio), row = Math.floor(y * this.pixelRatio);
    if (column < 0 || row < 0 || column >= this.width || row >= this.height) return false;
    return this.depth[row * this.width + column] > z + 4 / this.camera.scale;
  }
}
