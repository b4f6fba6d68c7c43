//! The derive macro for blocks of configuration. See `kubesync_plugin::Block` for its use.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Error, Expr, ExprLit, Field, Lit, Meta, ext::IdentExt as _};

/// Derives a block's schema, and its conversion from and to values, from a struct.
#[proc_macro_derive(Block, attributes(tf))]
pub fn derive_block(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&syn::parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(data) = &input.data else { return Err(Error::new_spanned(input, "a block is a struct")) };
    let (mut declare, mut take, mut put) = (Vec::new(), Vec::new(), Vec::new());
    for field in &data.fields {
        let ident = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "a block's fields have names"))?;
        let (name, ty, docs) = (ident.unraw().to_string(), &field.ty, documentation(&field.attrs));
        match role(field)? {
            Role::Flatten => {
                declare.push(quote!(schema.extend(<#ty as plugin::Block>::schema());));
                take.push(quote!(#ident: plugin::Block::take(fields)?,));
                put.push(quote!(plugin::Block::put(self.#ident, fields);));
                continue;
            }
            Role::Block => {
                declare.push(quote!(schema.blocks.insert(#name.to_owned(), <#ty as plugin::Nested>::nested(#docs));));
            }
            Role::Attribute(modifiers) => declare.push(quote! {
                let attribute = plugin::Attribute::new(<#ty as plugin::Typed>::ty(), #docs) #(#modifiers)*;
                schema.attributes.insert(#name.to_owned(), attribute);
            }),
        }
        take.push(quote!(#ident: plugin::take_field(fields, #name)?,));
        put.push(quote!(fields.insert(#name.to_owned(), plugin::Codec::encode(self.#ident));));
    }
    let (name, docs) = (&input.ident, documentation(&input.attrs));
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        const _: () = {
            use ::kubesync_plugin as plugin;
            impl #generics plugin::Block for #name #arguments #bounds {
                fn schema() -> plugin::Schema {
                    let mut schema = plugin::Schema { description: #docs.to_owned(), ..plugin::Schema::default() };
                    #(#declare)*
                    schema
                }

                fn take(fields: &mut plugin::Fields) -> ::std::result::Result<Self, plugin::Diagnostic> {
                    Ok(Self { #(#take)* })
                }

                fn put(self, fields: &mut plugin::Fields) {
                    #(#put)*
                }
            }
        };
    })
}

enum Role {
    /// With the calls to make on its `Attribute`.
    Attribute(Vec<TokenStream>),
    Block,
    Flatten,
}

fn role(field: &Field) -> syn::Result<Role> {
    let (mut role, mut modifiers) = (None, Vec::new());
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tf")) {
        attribute.parse_nested_meta(|meta| {
            let word = meta.path.require_ident()?;
            match word.to_string().as_str() {
                "block" => role = Some(Role::Block),
                "flatten" => role = Some(Role::Flatten),
                "default" => {
                    let value: Expr = meta.value()?.parse()?;
                    modifiers.push(quote!(.with_default(#value)));
                }
                _ => modifiers.push(quote!(.#word())),
            }
            Ok(())
        })?;
    }
    Ok(role.unwrap_or(Role::Attribute(modifiers)))
}

/// The doc comment, with each paragraph on one line.
fn documentation(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(meta) if meta.path.is_ident("doc") => match &meta.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    let lines: Vec<_> = lines.collect();
    lines.split(String::is_empty).map(|paragraph| paragraph.join(" ")).collect::<Vec<_>>().join("\n\n")
}
