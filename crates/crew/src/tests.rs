use tokio::sync::{mpsc, oneshot};
use tokio::task::{Id, id};

use super::*;

/// Runs `test` as a host, on a task.
async fn hosted<F: Future<Output: Send> + Send>(test: impl FnOnce(Crew) -> F + Send + 'static) -> F::Output
where
    F::Output: 'static,
{
    let crew = Crew::new(Handle::current());
    tokio::spawn(async move { crew.host(test(crew.clone())).await }).await.unwrap()
}

/// Tells which task it is on once `first` is done.
fn report(
    first: impl Future<Output = ()> + Send,
) -> (impl Future<Output = ()> + Send, oneshot::Receiver<Id>) {
    let (sender, receiver) = oneshot::channel();
    let reporter = async {
        first.await;
        _ = sender.send(id());
    };
    (reporter, receiver)
}

#[tokio::test]
async fn a_busy_host_hands_over_all_but_what_it_keeps() {
    hosted(|crew| async move {
        let ((kept, kept_on), (spawned, spawned_on)) = (report(async {}), report(async {}));
        crew.keep(kept);
        crew.spawn(spawned);
        std::thread::sleep(2 * SLICE);
        assert_eq!(kept_on.await.unwrap(), id());
        assert_ne!(spawned_on.await.unwrap(), id());
    })
    .await;
}

#[tokio::test]
async fn a_member_that_spends_the_whole_budget_does_not_starve_its_host() {
    hosted(|crew| async move {
        let (greedy, ended_on) = report(async {
            for _ in 0..1000 {
                tokio::task::coop::consume_budget().await;
            }
        });
        crew.spawn(greedy);
        assert_ne!(ended_on.await.unwrap(), id());
    })
    .await;
}

#[tokio::test]
async fn a_member_can_leave_and_can_panic_alone() {
    hosted(|crew| async move {
        let (leaver, left_for) = report(leave());
        crew.keep(async { panic!("on purpose") });
        crew.keep(leaver);
        assert_ne!(left_for.await.unwrap(), id());
        leave().await;
    })
    .await;
}

#[tokio::test]
async fn members_outlive_their_host() {
    let (release, released) = oneshot::channel();
    let ((begun, begun_on), (unbegun, unbegun_on)) =
        (report(async { released.await.unwrap() }), report(async {}));
    let crew = hosted(|crew| async {
        crew.keep(begun);
        tokio::task::yield_now().await;
        crew.keep(unbegun);
        crew
    });
    let (late, late_on) = report(async {});
    crew.await.spawn(late);
    release.send(()).unwrap();
    for task in [begun_on, unbegun_on, late_on] {
        task.await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_wake_is_lost_between_threads() {
    let total = hosted(|crew| async move {
        let (sender, mut receiver) = mpsc::channel(1);
        for member in 0..200 {
            let sender = sender.clone();
            let work = async move {
                for _ in 0..50 {
                    tokio::spawn(async {}).await.unwrap();
                    sender.send(1).await.unwrap();
                }
            };
            if member % 2 == 0 { crew.keep(work) } else { crew.spawn(work) }
        }
        drop(sender);
        let mut total = 0;
        while let Some(one) = receiver.recv().await {
            total += one;
        }
        total
    });
    assert_eq!(total.await, 10_000);
}
