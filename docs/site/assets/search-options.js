// The search reads a leading hyphen as "without", so "--overwrite" would find nothing. Drop an option's two hyphens.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  const query = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  if (query !== target.value) target.value = query;
});
