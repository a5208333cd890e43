// The page can be read without this. It adds the transcript's search, and opens what a link names.
const openTarget = () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
};
addEventListener("hashchange", openTarget);
openTarget();

const search = document.querySelector("search");
if (search) {
  const [input, select, output] = search.children;
  const lists = [...document.querySelectorAll(".transcript")];
  for (const label of new Set(lists.map((list) => list.dataset.population))) {
    select.add(new Option(label, label));
  }
  const filter = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    let total = 0;
    for (const list of lists) {
      const isChosen = ["", list.dataset.population].includes(select.value);
      let found = 0;
      for (const row of list.querySelector("tbody").rows) {
        const text = row.cells[1].textContent.toLowerCase();
        row.hidden = !(isChosen && words.every((word) => text.includes(word)));
        if (!row.hidden) found += 1;
      }
      list.hidden = !isChosen || (words.length > 0 && found === 0);
      list.open = words.length > 0 && found > 0;
      total += found;
    }
    for (const question of search.parentElement.querySelectorAll("section")) {
      question.hidden = !question.querySelector(".transcript:not([hidden])");
    }
    output.value = words.length > 0 || select.value ? `${total.toLocaleString("en")} found` : "";
  };
  search.addEventListener("input", filter);
  search.hidden = false;
}
