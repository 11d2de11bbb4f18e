// Uses a report's controls as a reader would, and writes into the title what it finds. See test-report.
const facts = [];
addEventListener("error", event => facts.push(event.message));
addEventListener("load", async () => {
  const shown = selector => [...document.querySelectorAll(selector)].filter(node => node.checkVisibility());
  const pictures = () => shown("canvas").filter(canvas => canvas.width > 300 && canvas.clientHeight > 0);
  const look = () => pictures().map(canvas => canvas.toDataURL()).join();
  const changes = (name, act) => {
    const before = look();
    act();
    if (look() === before) facts.push(`no effect of ${name}`);
  };
  const set = (control, values) => Object.assign(control, values).dispatchEvent(new Event("input", { bubbles: true }));
  const drag = (...places) => {
    const canvas = pictures()[0], box = canvas.getBoundingClientRect();
    ["pointerdown", "pointerup"].forEach((type, end) => {
      const [clientX, clientY] = [box.left + places[end][0] * box.width, box.top + places[end][1] * box.height];
      canvas.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX, clientY }));
    });
  };
  facts.push(`${pictures().length} pictures`, `${shown("svg").length} charts`);

  const [form, first] = [document.querySelector("form"), look()];
  if (form.elements.own.checkVisibility()) changes("own scales", () => set(form.elements.own, { checked: true }));
  for (const name of ["level", "window", "zoom"]) changes(name, () => set(form.elements[name], { value: 0.3 }));
  changes("a click", () => drag([0.3, 0.3], [0.3, 0.3]));
  changes("a drag", () => drag([0.02, 0.5], [0.9, 0.5]));
  const heights = [...shown(".profile")[0]?.querySelector("polyline").points ?? []].map(point => point.y);
  if (new Set(heights).size < 20) facts.push("no profile");
  form.reset();
  await new Promise(resolve => setTimeout(resolve, 10));
  if (look() !== first || shown(".profile").length) facts.push("no reset");

  const slider = document.querySelector("#value");
  if (slider) {
    changes("the slider", () => set(slider, { value: slider.max }));
    facts.push(...shown("#sweep code").map(code => code.textContent));
  }
  if (document.querySelector(".injected")) facts.push("injected markup");
  if (performance.getEntriesByType("resource").length) facts.push("a request");
  if (document.documentElement.scrollWidth > innerWidth) facts.push("an overflow");
  document.title = facts.join(", ");
});
