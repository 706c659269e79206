_target_: linkprob.data.published.load
name: email_enron
