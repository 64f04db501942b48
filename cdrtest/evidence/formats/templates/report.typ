// Text arrives as JSON strings, which Typst never reads as markup.
#let doc = json(bytes(sys.inputs.document))
#let navy = rgb("#12395b")
#let grey = rgb("#454c56")

#set document(title: doc.title)
#set text(font: ("Libertinus Serif", "DejaVu Sans"), size: 12pt, lang: "en", region: "GB", ligatures: false)
#set par(leading: 0.6em, spacing: 0.95em)
#set list(spacing: 0.65em)
#set page(paper: "a4", margin: (x: 20mm, top: 18mm, bottom: 21mm), footer: context {
  set text(9pt, fill: grey)
  grid(columns: (1fr, auto), gutter: 2em, doc.title, counter(page).display("1 of 1", both: true))
})
#show heading: set text(fill: navy)
#show heading.where(level: 1): it => block(
  above: 1.9em, below: 0.8em, width: 100%, sticky: true, inset: (bottom: 5pt),
  stroke: (bottom: 0.8pt + navy), text(16pt, it.body),
)
#show heading.where(level: 2): set text(13pt)
#show heading.where(level: 2): set block(above: 1.2em, below: 0.65em)
// A long name with no space in it may break anywhere, so that it stays in its column.
#show regex("\S{34,}"): it => it.text.clusters().map(box).join()

#let caption(words) = text(0.875em, fill: grey, words)
#let hairline = 0.3pt + rgb("#d0d5dc")

#let tabulate(b, dense) = block(breakable: b.lines > if dense { 25 } else { 9 }, above: 1.1em, below: 1.1em, {
  if b.caption != "" { block(sticky: true, below: 0.6em, caption(b.caption)) }
  set text(calc.min(if dense { 0.68 } else { 1 }, 0.833 * b.scale) * 1em, number-width: "tabular")
  set par(leading: 0.45em)
  set table.cell(breakable: b.tall_rows)
  // An empty first column binds the first rows together, and the last, so that none is stranded.
  let n = b.rows.len()
  let bound = if n >= 6 and b.lines < 3 * n { 3 } else if n >= 4 and b.lines < 6 * n { 2 } else { 1 }
  let binder(k) = if k in (0, n - bound) { (table.cell(rowspan: bound)[],) } else if k >= bound and k < n - bound { ([],) } else { () }
  let numeric = (false, ..b.numeric)
  table(
    columns: (0pt, ..b.widths.map(width => width * 1fr)),
    inset: (x, y) => if x == 0 { 0pt } else { (
      left: if numeric.at(x - 1) and not numeric.at(x) { 8pt } else { 4pt } * b.scale,
      right: 3pt * b.scale,
      y: if b.form and y > 0 { 14pt } else if dense { 1.9pt } else { 0.42em },
    ) },
    align: (x, y) => (if numeric.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (x, y) => (bottom: if y == 0 { 0.6pt + navy } else { hairline }),
    fill: (x, y) => if x > 0 and y > 0 and b.tints.len() > 0 and b.tints.at(y - 1).at(x - 1) != "" {
      rgb(b.tints.at(y - 1).at(x - 1))
    },
    table.header([], ..b.header.map(words => text(fill: navy, weight: "bold", words))),
    ..b.rows.enumerate().map(((k, row)) => binder(k) + row).flatten(),
  )
})

#let formula(words) = {
  for (k, part) in words.split(regex("[\[\]]")).enumerate() {
    if calc.odd(k) { sub(typographic: false, size: 0.72em, part) } else { part }
  }
}

#let show-block(b, dense: false) = if b.kind == "heading" {
  heading(level: 2, outlined: false, bookmarked: true, b.text)
} else if b.kind == "paragraph" {
  let body = par(if b.lead != "" { strong(b.lead) + " " } + b.text)
  if b.tint == "" { body } else { block(fill: rgb(b.tint), inset: 9pt, radius: 2pt, width: 100%, body) }
} else if b.kind == "bullets" {
  list(..b.items)
} else if b.kind == "formulas" {
  block(table(
    columns: (auto, 1fr), inset: (x: 4pt, y: 6pt), align: horizon, stroke: (x, y) => (bottom: hairline),
    ..b.rows.map(((words, meaning)) => (formula(words) + h(1em), caption(meaning))).flatten(),
  ))
} else if b.kind == "figure" {
  block(breakable: false, above: 1.2em, below: 1.3em, {
    block(below: 0.5em, image(bytes(b.svg), format: "svg", width: 100%, alt: b.caption))
    caption(b.caption)
  })
} else if b.kind == "table" {
  tabulate(b, dense)
}

#let front(size) = {
  set text(size)
  set par(leading: 0.52em, spacing: 0.8em)
  show heading: set text(1.05 * size)
  block(below: 0.9em, text(19pt, weight: "bold", fill: navy, doc.title))
  block(below: 1.1em, text(fill: grey, doc.subtitle + " · " + doc.issued))
  doc.front.map(show-block).join()
}
// The summary takes the largest type that keeps it to one page. Failing that, it runs on.
#context {
  let size = (11.5pt, 11pt, 10.5pt, 10pt).find(size => measure(front(size), width: 170mm).height < 257mm)
  if size == none { front(11pt) } else { front(size); pagebreak() }
}
#outline(title: "Contents", depth: 1)
#if doc.notice != "" { caption(doc.notice) }
#for section in doc.sections {
  if section.new_page { pagebreak(weak: true) }
  heading(level: 1, [#box(width: 2.3em, text(fill: grey, section.number + " "))#section.title])
  for (k, b) in section.blocks.enumerate() {
    // A few words that introduce a table or a figure stay with it.
    let next = section.blocks.at(k + 1, default: (kind: "")).kind
    if b.kind == "paragraph" and next in ("table", "figure", "formulas") and b.text.len() < 300 {
      block(sticky: true, show-block(b))
    } else { show-block(b, dense: section.number.starts-with("A") and section.number != "A") }
  }
}
