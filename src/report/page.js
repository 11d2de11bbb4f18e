// Without scripts, a sweep's values simply stand one below the other.
const slider = document.querySelector("#sweep input");
if (slider) {
  const values = document.querySelectorAll("#sweep .value");
  const show = () => values.forEach((value, index) => (value.hidden = index !== slider.valueAsNumber));
  slider.addEventListener("input", show);
  show();
}
