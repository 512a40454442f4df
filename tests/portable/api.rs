//! The traits that programs may rely on.

use std::future::Ready;
use std::sync::Arc;

use waitany::*;

use crate::support::*;

#[test]
fn types_keep_their_traits() -> Result {
    fn source<T: Send + Sync + Waitable + std::fmt::Debug>() {}
    fn shared<T: Clone>() {}
    fn value<T: Copy + Eq + Send + Sync + std::fmt::Debug>() {}
    fn future<T: Future + Send + Unpin + std::fmt::Debug>() {}
    fn send<T: Send>() {}
    let _ = [source::<Event>, source::<Semaphore>, source::<Timer>, source::<Process>];
    let _ = [source::<Input>, source::<Signals>, source::<Handle<'_>>];
    let _ = [shared::<Event>, shared::<Semaphore>, shared::<Timer>, shared::<Process>];
    let _ = [value::<Handle<'_>>, value::<Signaled<'_>>, value::<Timeout>];
    let _ = [value::<InputKind>, value::<Signal>];
    let _ = [future::<WaitFuture<'_>>, future::<SourceFuture<'_>>, future::<SetFuture<'_, u8>>];
    let _ = [future::<CancelOn<WaitFuture<'_>, Ready<()>>>, send::<WaitSet<String>>];

    let event = Event::new()?;
    let wrapped: [Box<dyn Waitable + '_>; 4] = [
        Box::new(&event),
        Box::new(Arc::new(event.clone())),
        Box::new(event.handle()),
        Box::new(Box::new(event.clone())),
    ];
    assert!(wrapped.iter().all(|source| source.handle() == event.handle()));
    assert_ne!(Event::new()?.handle(), event.handle());
    Ok(())
}

#[test]
fn debug_output_tells_objects_apart() -> Result {
    let one = Event::new()?;
    let other = Event::new()?;
    let timer = Timer::after(ms(1))?;
    assert_eq!(format!("{one:?}"), format!("{:?}", one.clone()));
    assert_ne!(format!("{one:?}"), format!("{other:?}"));
    assert!(format!("{timer:?}").starts_with("Timer("));
    let handle = format!("{:?}", one.handle());
    assert_ne!(handle, format!("{:?}", other.handle()));
    assert!(format!("{:?}", one.wait_async(None)).contains(&handle));

    let mut set = WaitSet::new()?;
    set.insert("key", &one)?;
    assert_eq!(format!("{set:?}"), r#"WaitSet {"key"}"#);
    assert!(format!("{:?}", set.wait_async(None)).starts_with("SetFuture"));
    Ok(())
}

#[test]
fn every_public_type_has_the_same_auto_traits_everywhere() {
    use std::net::TcpStream;
    use std::panic::{RefUnwindSafe, UnwindSafe};

    fn all<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    let _ = [all::<Event>, all::<Semaphore>, all::<Timer>, all::<Process>, all::<Input>];
    let _ = [all::<Signals>, all::<Socket<TcpStream>>, all::<WaitSet<u8>>];
    let _ = [all::<Handle<'_>>, all::<Signaled<'_>>, all::<AllSignaled>, all::<Timeout>];
    let _ = [all::<OutputPipe>, all::<InputKind>, all::<Signal>, all::<Line>];
    let _ = [
        all::<WaitFuture<'_>>,
        all::<SourceFuture<'_>>,
        all::<CancelOn<WaitFuture<'_>, Ready<()>>>,
    ];

    // It holds a `&mut`, which is never `UnwindSafe`.
    fn all_but_unwind_safe<T: Send + Sync + Unpin + RefUnwindSafe>() {}
    all_but_unwind_safe::<SetFuture<'_, u8>>();
    all_but_unwind_safe::<CancelOn<SetFuture<'_, u8>, Ready<()>>>();

    fn unpin<T: Unpin>() {}
    unpin::<WaitSet<std::marker::PhantomPinned>>();
    fn source<T: Clone + Waitable + std::fmt::Debug>() {}
    let _ = [source::<OutputPipe>, source::<Input>, source::<Signals>, source::<Socket<TcpStream>>];
}
