// Without scripts, the pictures stay as they are, and a sweep's values stand one below the other.
const CONTROLS = `<p class="controls">
  <label>Level <input name="level" type="range" min="-1" max="1" step="0.01" value="0"></label>
  <label>Window <input name="window" type="range" min="-4" max="2" step="0.05" value="0"></label>
  <label>Zoom <input name="zoom" type="range" min="0" max="4" step="0.05" value="0"></label>
  <label><input name="own" type="checkbox"> A grey scale for each</label>
  <input type="reset">
  <span class="aside">Click a picture to move that place to the middle, or drag for a line profile.</span></p>`;
const PROFILE = `<svg class="profile" viewBox="0 0 400 120" role="img" aria-label="The values along the line">
  <polyline class="line"/><text class="up" x="2" y="12"></text><text class="up" x="2" y="118"></text></svg>`;
const CANVAS_SIDE = 900;
/** A shorter drag is a click, in pixels of the page. */
const LEAST_DRAG = 4;
const RELOAD_MILLISECONDS = 4000;

const numbers = text => text.split(" ").map(Number);
const short = value => String(Number(value.toPrecision(3)));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A picture on a canvas. Places count from 0 to 1 across and down the whole picture. */
class Picture {
  constructor(image, viewer) {
    Object.assign(this, { image, viewer, figure: image.parentNode, canvas: document.createElement("canvas") });
    // Pictures of one size show the same place, as the values of a sweep do.
    this.view = viewer.views[image.dataset.size] ??= { middle: [0.5, 0.5], line: null };
    this.canvas.style.aspectRatio = image.style.aspectRatio;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", image.alt);
    image.replaceWith(this.canvas);
    this.figure.insertAdjacentHTML("beforeend", PROFILE);
    this.canvas.addEventListener("pointerdown", start => this.follow(start));
    image.addEventListener("load", () => this.draw());
  }

  /** The corner and the side of the part that is shown. */
  shown() {
    const side = 2 ** -this.viewer.controls.zoom.value;
    return [...this.view.middle.map(middle => clamp(middle - side / 2, 0, 1 - side)), side];
  }

  placeOf(event) {
    const box = this.canvas.getBoundingClientRect();
    const [left, top, side] = this.shown();
    const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return [left + side * clamp(x, 0, 1), top + side * clamp(y, 0, 1)];
  }

  follow(start) {
    const from = this.placeOf(start), dragging = new AbortController(), options = { signal: dragging.signal };
    const isDrag = event => Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= LEAST_DRAG;
    const move = event => {
      if (isDrag(event)) this.view.line = [from, this.placeOf(event)];
      else if (event.type === "pointerup") this.view.middle = from;
      if (event.type === "pointerup") dragging.abort();
      this.viewer.draw();
    };
    addEventListener("pointermove", move, options);
    addEventListener("pointerup", move, options);
    addEventListener("pointercancel", () => dragging.abort(), options);
  }

  /** The values that are black and white on the page. */
  window() {
    const { level, window, own } = this.viewer.controls;
    const [low, high] = numbers(own.checked ? this.image.dataset.greys : this.image.dataset.window);
    const middle = (low + high) / 2 + level.value * (high - low), half = 2 ** window.value * (high - low) / 2;
    return [middle - half, middle + half];
  }

  draw() {
    const { naturalWidth: width, naturalHeight: height } = this.image;
    if (!width || this.figure.closest("[hidden]")) return;
    const source = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    source.drawImage(this.image, 0, 0);
    const pixels = source.getImageData(0, 0, width, height);
    const [first, last] = numbers(this.image.dataset.greys), [black, white] = this.window();
    const valueOf = grey => first + grey / 255 * (last - first);
    const index = (share, length) => Math.min(Math.floor(share * length), length - 1);
    this.plot(([x, y]) => valueOf(pixels.data[4 * (index(y, height) * width + index(x, width))]));

    const greys = Uint8ClampedArray.from({ length: 256 }, (_, grey) => 255 * (valueOf(grey) - black) / (white - black));
    for (let at = 0; at < pixels.data.length; at += 4) pixels.data.fill(greys[pixels.data[at]], at, at + 3);
    source.putImageData(pixels, 0, 0);
    const scale = CANVAS_SIDE / Math.max(width, height), [left, top, side] = this.shown();
    const size = { width: Math.ceil(scale * width), height: Math.ceil(scale * height) };
    const page = Object.assign(this.canvas, size).getContext("2d");
    page.imageSmoothingEnabled = side === 1;
    page.drawImage(source.canvas, left * width, top * height, side * width, side * height, 0, 0, size.width, size.height);
    this.view.line?.forEach(([x, y]) => page.lineTo((x - left) / side * size.width, (y - top) / side * size.height));
    Object.assign(page, { strokeStyle: "#d9822b", lineWidth: 3 }).stroke();
    this.figure.querySelector("figcaption span").textContent = `Black is ${short(black)}, and white ${short(white)}.`;
  }

  plot(valueAt) {
    const chart = this.figure.querySelector(".profile");
    chart.style.display = this.view.line ? "block" : "none";
    if (!this.view.line) return;
    const [[x, y], [endX, endY]] = this.view.line;
    const length = (width, height) => Math.hypot((endX - x) * width, (endY - y) * height);
    const steps = Math.ceil(length(this.image.naturalWidth, this.image.naturalHeight)) || 1;
    const along = step => valueAt([x + (endX - x) * step / steps, y + (endY - y) * step / steps]);
    const values = Array.from({ length: steps + 1 }, (_, step) => along(step));
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const point = (value, step) => `${400 * step / steps},${104 - 88 * (value - low) / (high - low || 1)}`;
    chart.querySelector("polyline").setAttribute("points", values.map(point).join(" "));
    const [upper, lower] = chart.querySelectorAll("text");
    upper.textContent = short(high);
    lower.textContent = `${short(low)}, along ${Math.round(length(...numbers(this.image.dataset.size)))} pixels`;
  }
}

/** Pictures that share their controls. */
class Viewer {
  constructor(section) {
    const form = Object.assign(document.createElement("form"), { innerHTML: CONTROLS });
    const images = [...section.querySelectorAll("img")];
    Object.assign(this, { controls: form.elements, views: {} });
    form.elements.own.parentNode.hidden = images.every(({ dataset }) => dataset.greys === dataset.window);
    this.pictures = images.map(image => new Picture(image, this));
    section.prepend(form);
    section.addEventListener("input", () => this.draw());
    form.addEventListener("reset", () => {
      Object.values(this.views).forEach(view => Object.assign(view, { middle: [0.5, 0.5], line: null }));
      // The controls get their first values only after this event.
      setTimeout(() => this.draw());
    });
    this.draw();
  }

  draw() {
    this.pictures.forEach(picture => picture.draw());
  }
}

const slider = document.querySelector("#value");
if (slider) {
  const values = document.querySelectorAll("#sweep .value");
  const show = () => values.forEach((value, index) => (value.hidden = index !== slider.valueAsNumber));
  slider.addEventListener("input", show);
  show();
}
document.querySelectorAll(".viewer").forEach(section => new Viewer(section));

if (document.querySelector(".live")) {
  const reloading = setTimeout(() => location.reload(), RELOAD_MILLISECONDS);
  document.querySelector(".viewer")?.addEventListener("pointerdown", () => clearTimeout(reloading));
}
