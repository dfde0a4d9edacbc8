//! Lets an ordinary Rust function of typed arguments be a host function's body.

use std::sync::Arc;

use super::argument::Argument;
use super::function::{Body, Shape};
use super::{Call, Kind, Returned};
use crate::{Cx, Result};

/// An `async fn(Cx, A, B, ...) -> Result<R>`.
pub trait AsyncHandler<Args> {
    fn schemas(&self) -> Vec<Shape>;
    fn gives(&self) -> Kind;
    fn into_body(self) -> Body;
}

/// A `fn(&Call, A, B, ...) -> Result<R>`.
pub(crate) trait SyncHandler<Args> {
    fn schemas(&self) -> Vec<Shape>;
    fn gives(&self) -> Kind;
    fn into_body(self) -> Body;
}

macro_rules! handlers {
    ($($Arg:ident $arg:ident),*) => {
        impl<F, Work, R, $($Arg: Argument),*> AsyncHandler<($($Arg,)*)> for F
        where
            F: Fn(Cx, $($Arg),*) -> Work + Send + Sync + 'static,
            Work: Future<Output = Result<R>>,
            R: Returned,
        {
            fn schemas(&self) -> Vec<Shape> {
                vec![$($Arg::shape()),*]
            }

            fn gives(&self) -> Kind {
                R::kind()
            }

            fn into_body(self) -> Body {
                let on_thread = move |call: &Call, $($arg: $Arg),*| call.cx.run.block_on(self(call.cx.clone(), $($arg),*));
                SyncHandler::<($($Arg,)*)>::into_body(on_thread)
            }
        }

        impl<F, R, $($Arg: Argument),*> SyncHandler<($($Arg,)*)> for F
        where
            F: Fn(&Call, $($Arg),*) -> Result<R> + Send + Sync + 'static,
            R: Returned,
        {
            fn schemas(&self) -> Vec<Shape> {
                vec![$($Arg::shape()),*]
            }

            fn gives(&self) -> Kind {
                R::kind()
            }

            #[allow(unused_mut, unused_variables, reason = "unused only where there are no arguments")]
            fn into_body(self) -> Body {
                Arc::new(move |call, function, values| {
                    let mut values = function.parameters.iter().zip(values);
                    $(let $arg = $Arg::next(call, function, &mut values)?;)*
                    self(call, $($arg),*).map(Returned::into_script)
                })
            }
        }
    };
}

handlers!();
handlers!(A a);
handlers!(A a, B b);
handlers!(A a, B b, C c);
handlers!(A a, B b, C c, D d);
handlers!(A a, B b, C c, D d, E e);
