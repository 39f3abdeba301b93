//! Markdown from a model, as HTML that can run nothing and loads nothing.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

use crate::inert::inert;

pub(super) fn to_html(text: &str) -> String {
    let mut other_targets = Vec::new();
    let events =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(|event| match event {
            Event::Html(raw) | Event::InlineHtml(raw) => Some(Event::Text(raw)),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
            // An image becomes a link to it. A link to anything but the web is only words.
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let is_web = dest_url.starts_with("https://") || dest_url.starts_with("http://");
                other_targets.push((!is_web).then(|| format!(" ({dest_url})")));
                is_web.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Some(other_targets.pop()?.map_or(Event::End(TagEnd::Link), |target| Event::Text(target.into())))
            }
            // Alignment would need a style attribute, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => Some(Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))),
            Event::SoftBreak => Some(Event::HardBreak),
            other => Some(other),
        });
    let mut page = String::new();
    // Here, since an entity such as `&#x202E;` has only now become its character.
    let visible = events.map(|event| match event {
        Event::Text(text) => Event::Text(inert(&text).into_owned().into()),
        Event::Code(text) => Event::Code(inert(&text).into_owned().into()),
        other => other,
    });
    html::push_html(&mut page, visible);
    page
}

#[test]
fn only_markdown_and_links_to_the_web_become_markup() {
    assert_eq!(
        to_html("**a** <b onclick=x> [b](javascript:x) ![c](https://example.com/\"c)"),
        "<p><strong>a</strong> &lt;b onclick=x&gt; b (javascript:x) <a href=\"https://example.com/%22c\">c</a></p>\n"
    );
}
