//! Kubernetes' rules for names and labels.

/// Whether the text starts and ends with a character that is `allowed`, and has only those and `inner` ones between.
fn is_word(text: &str, allowed: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(allowed) && text.ends_with(allowed) && text.chars().all(|c| allowed(c) || inner.contains(c))
}

fn is_dns_part(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// Whether it can be a namespace's name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

/// Whether it can be the name of most objects.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

pub fn is_path_segment(text: &str) -> bool {
    !text.contains(['/', '%']) && text != "." && text != ".."
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_."))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}
