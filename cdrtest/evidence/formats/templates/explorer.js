(() => {
  const { decimals, rows } = JSON.parse(document.getElementById("cases").textContent);
  const find = (selector) => document.querySelector(`#explorer ${selector}`);
  const headings = [...find("thead tr").cells];
  const formats = decimals.map((places) => places === null ? String : new Intl.NumberFormat(
    "en-GB", { minimumFractionDigits: places, maximumFractionDigits: places }).format);
  const STEP = 25;
  let shown = STEP;

  function draw() {
    const words = find("input").value.toLowerCase().split(/\s+/);
    const matches = rows.filter((row) => {
      const labels = row.filter((_, k) => decimals[k] === null).join(" ").toLowerCase();
      return words.every((word) => labels.includes(word));
    });
    find("tbody").replaceChildren();
    for (const row of matches.slice(0, shown)) {
      const line = find("tbody").insertRow();
      row.forEach((value, k) => Object.assign(line.insertCell(), {
        textContent: value === null ? "–" : formats[k](value),
        className: decimals[k] === null ? "" : "n",
      }));
    }
    const count = matches.length.toLocaleString("en-GB");
    find("output").value = `Showing ${Math.min(shown, matches.length)} of ${count}`;
    find("#more").hidden = shown >= matches.length;
  }

  headings.forEach((heading, k) => heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((a, b) => sign * ((a[k] > b[k]) - (a[k] < b[k])));
    draw();
  }));
  find("input").addEventListener("input", () => { shown = STEP; draw(); });
  find("#more").addEventListener("click", () => { shown += 4 * STEP; draw(); });
  draw();
})();
