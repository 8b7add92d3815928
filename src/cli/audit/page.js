const filter = document.getElementById('filter');
filter.addEventListener('input', () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const group of document.querySelectorAll('details')) {
    const heading = group.querySelector('summary').textContent;
    for (const row of group.querySelectorAll('tr')) {
      const text = [heading, row.dataset.tool, ...Array.from(row.cells, cell => cell.textContent)].join(' ').toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
      shown += row.hidden ? 0 : 1;
    }
    for (const part of [...group.querySelectorAll('section'), group]) {
      part.hidden = !part.querySelector('tr:not([hidden])');
    }
    group.open ||= words.length > 0 && !group.hidden;
  }
  document.getElementById('shown').textContent = shown + ' shown';
});
