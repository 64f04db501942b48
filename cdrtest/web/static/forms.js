// Conveniences only: every page works without them.
for (const input of document.querySelectorAll("input[data-limit]")) {
  const check = () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const limit = input.dataset.limit;
    input.setCustomValidity(size > limit * 1e6 ? `That is over the limit of ${limit} MB.` : "");
  };
  input.addEventListener("change", check);
  const zone = input.closest(".drop");
  zone?.addEventListener("dragover", (event) => event.preventDefault());
  zone?.addEventListener("drop", (event) => {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    check();
    input.form.requestSubmit();
  });
}
for (const button of document.querySelectorAll("[data-confirm]")) {
  button.addEventListener("click", (event) => confirm(button.dataset.confirm) || event.preventDefault());
}
